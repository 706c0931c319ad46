package transport

import (
	"slices"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"
	"github.com/redis/go-redis/v9/maintnotifications"

	"graphquota/internal/store/settings"
)

// go-redis would log every failed dial. The caller gets the failures, and limits how often it logs them.
func init() { logging.Disable() }

// newLibraryClient returns a client that never sends a command twice. Only its context's deadline bounds a command.
func (c *Client) newLibraryClient(address string, connections int) *redis.Client {
	o := &c.options
	credentials := func() (username, password string) { return o.Username, c.password() }
	if o.Topology == settings.Sentinel {
		return redis.NewFailoverClient(&redis.FailoverOptions{
			MasterName: o.MasterName, SentinelAddrs: slices.Clone(o.Addresses),
			SentinelUsername: o.SentinelUsername, SentinelPassword: o.SentinelPassword,
			Dialer: c.dial, CredentialsProvider: credentials, DB: o.Database,
			Protocol: 2, DisableIdentity: true, PoolSize: connections, PipelinePoolSize: -1,
			MaxRetries: -1, DialerRetries: 1, DialTimeout: connectTimeout,
			ContextTimeoutEnabled: true, ReadTimeout: -1, WriteTimeout: -1,
		})
	}
	return redis.NewClient(&redis.Options{
		Addr:   address,
		Dialer: c.dial, CredentialsProvider: credentials, DB: o.Database,
		Protocol: 2, DisableIdentity: true, PoolSize: connections, PipelinePoolSize: -1,
		MaxRetries: -1, DialerRetries: 1, DialTimeout: connectTimeout,
		ContextTimeoutEnabled: true, ReadTimeout: -1, WriteTimeout: -1,
		MaintNotificationsConfig: &maintnotifications.Config{Mode: maintnotifications.ModeDisabled},
	})
}

package testbed

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"os/exec"
	"strconv"
	"strings"

	"github.com/redis/go-redis/v9"
)

// Valkey is one Valkey or Redis server, which saves nothing to disk.
type Valkey struct {
	*Process
	// Address is host:port.
	Address string
	// Username and Password are what [Valkey.Do] logs in with. Whoever changes the server's sets them.
	Username, Password string

	tls     *tls.Config
	dir     string
	args    []string
	whenUp  string
	program string
}

// StartValkey starts a standalone server. The arguments are its own, such as "--maxmemory", "1mb".
func StartValkey(t T, args ...string) *Valkey {
	t.Helper()
	v := newValkey(t)
	v.start(t, args...)
	return v
}

// StartValkeyWithPassword starts a server that wants a password. With a username, that user is the
// only one, and may do everything.
func StartValkeyWithPassword(t T, username, password string, args ...string) *Valkey {
	t.Helper()
	v := newValkey(t)
	v.start(t, append(v.protect(username, password), args...)...)
	return v
}

// StartValkeyWithTLS starts a server that speaks only TLS and wants a client certificate, and
// unless it is empty a password, as for [StartValkeyWithPassword].
func StartValkeyWithTLS(t T, c *Certificates, username, password string, args ...string) *Valkey {
	t.Helper()
	v := newValkey(t)
	v.tls = c.Client
	v.args = append(v.args, "--port", "0", "--tls-port", Port(v.Address),
		"--tls-ca-cert-file", c.CA, "--tls-cert-file", c.Cert, "--tls-key-file", c.Key)
	v.start(t, append(v.protect(username, password), args...)...)
	return v
}

func newValkey(t T) *Valkey {
	t.Helper()
	address := FreeAddress(t)
	return &Valkey{
		Address: address,
		program: Tool(t, "valkey-server", "redis-server"),
		dir:     t.TempDir(),
		args:    []string{"--bind", "127.0.0.1", "--port", Port(address)},
		whenUp:  "Ready to accept connections",
	}
}

func (v *Valkey) protect(username, password string) []string {
	v.Username, v.Password = username, password
	if username == "" {
		return []string{"--requirepass", password}
	}
	return []string{"--user", "default", "off", "--user", username, "on", ">" + password, "~*", "&*", "+@all"}
}

func (v *Valkey) start(t T, args ...string) {
	t.Helper()
	v.args = append(append(v.args, "--save", "", "--repl-diskless-sync-delay", "0"), args...)
	v.launch(t)
}

func (v *Valkey) launch(t T) {
	t.Helper()
	cmd := exec.Command(v.program, v.args...)
	cmd.Dir = v.dir
	v.Process = Start(t, cmd)
	v.AwaitLog(v.whenUp)
}

// Restart kills the server if it is running, and starts it afresh at the same address.
func (v *Valkey) Restart() {
	v.t.Helper()
	v.Kill()
	v.launch(v.t)
}

// Dir is the folder in which the server keeps its files.
func (v *Valkey) Dir() string { return v.dir }

// URL is the server's address as a policy spells it, without credentials.
func (v *Valkey) URL() string {
	if v.tls != nil {
		return "rediss://" + v.Address
	}
	return "redis://" + v.Address
}

// Try sends one command on a connection of its own. The reply is a string, an int64, a []any of
// those, or nil.
func (v *Valkey) Try(args ...any) (any, error) {
	client := redis.NewClient(&redis.Options{
		Addr: v.Address, Username: v.Username, Password: v.Password, TLSConfig: v.tls,
		Protocol: 2, DisableIdentity: true, MaxRetries: -1, DialerRetries: 1, ReadTimeout: Patience,
	})
	defer client.Close()
	reply, err := client.Do(context.Background(), args...).Result()
	if errors.Is(err, redis.Nil) {
		return nil, nil
	}
	return reply, err
}

// Do is [Valkey.Try] for a command that must succeed.
func (v *Valkey) Do(args ...any) any {
	v.t.Helper()
	reply, err := v.Try(args...)
	if err != nil {
		v.t.Fatalf("%v at %s: %v", args, v.Address, err)
	}
	return reply
}

// Text returns the reply to a command as text.
func (v *Valkey) Text(args ...any) string {
	v.t.Helper()
	return fmt.Sprint(v.Do(args...))
}

// Strings returns the reply to a command that answers with a list.
func (v *Valkey) Strings(args ...any) []string {
	v.t.Helper()
	list, _ := v.Do(args...).([]any)
	texts := make([]string, len(list))
	for i, item := range list {
		texts[i] = fmt.Sprint(item)
	}
	return texts
}

// Keys lists every key.
func (v *Valkey) Keys() []string { return v.Strings("KEYS", "*") }

// Info returns a field of INFO, or "" if there is none.
func (v *Valkey) Info(field string) string {
	v.t.Helper()
	_, rest, _ := strings.Cut(v.Text("INFO", "all"), "\n"+field+":")
	value, _, _ := strings.Cut(rest, "\r")
	return value
}

// Calls is how often the server has run a command, such as "evalsha".
func (v *Valkey) Calls(command string) int {
	v.t.Helper()
	calls, _, _ := strings.Cut(strings.TrimPrefix(v.Info("cmdstat_"+command), "calls="), ",")
	n, _ := strconv.Atoi(calls) // A command that has never run has no line.
	return n
}

// Number returns a field of INFO that is an integer.
func (v *Valkey) Number(field string) int {
	v.t.Helper()
	n, err := strconv.Atoi(v.Info(field))
	Must(v.t, err)
	return n
}

// SetPassword changes the default user's password, and ends the connections that used the old one.
func (v *Valkey) SetPassword(password string) {
	v.t.Helper()
	v.Do("CONFIG", "SET", "requirepass", password)
	v.Password = password
	v.Do("CLIENT", "KILL", "TYPE", "normal")
}

// SetCertificates changes the server's authority and certificate, and ends the connections that used the old ones.
func (v *Valkey) SetCertificates(c *Certificates) {
	v.t.Helper()
	v.Do("CONFIG", "SET", "tls-ca-cert-file", c.CA, "tls-cert-file", c.Cert, "tls-key-file", c.Key)
	v.tls = c.Client
	v.Do("CLIENT", "KILL", "TYPE", "normal")
}

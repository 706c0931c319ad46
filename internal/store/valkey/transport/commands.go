package transport

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
)

// Commands are for work that no request waits for. They have connections of their own, so they never
// delay a call. A reply is a string, an int64, nil, or a []any of these.
const (
	// commandTimeout bounds a command whose context has no earlier deadline.
	commandTimeout = 5 * time.Second
	// commandConnections bounds the connections for commands to one server.
	commandConnections = 4
)

// Run runs a script on the server that owns its keys. It needs at least one, and all have one tag.
func (c *Client) Run(ctx context.Context, script *Script, keys []string, args ...string) (any, error) {
	command := slices.Concat([]string{"evalsha", script.hash, strconv.Itoa(len(keys))}, keys, args)
	reply, err := c.Do(ctx, keys[0], command...)
	if redis.HasErrorPrefix(err, "NOSCRIPT") {
		command[0], command[1] = "eval", script.source
		reply, err = c.Do(ctx, keys[0], command...)
	}
	return reply, script.nameCommand(err)
}

// Do sends a whole command, such as "hgetall" and a key, to the server that owns key.
func (c *Client) Do(ctx context.Context, key string, command ...string) (reply any, err error) {
	ctx, cancel := context.WithTimeout(ctx, commandTimeout)
	defer cancel()
	if !c.IsCluster() {
		if reply, err = c.first.command(ctx, false, command); !c.revealsCluster(err) {
			return reply, err
		}
		c.foundCluster()
	}
	call := &Call{Slot: slotOfKey(key)}
	call.Deadline, _ = ctx.Deadline()
	c.cluster.Load().route([]*Call{call}, func([]*Call) { reply, call.Err = call.node.command(ctx, call.asking, command) })
	return reply, call.Err
}

// Primary is a server that takes writes.
type Primary struct{ node *node }

// Do sends a command without keys, such as INFO or SCAN.
func (p Primary) Do(ctx context.Context, command ...string) (any, error) {
	ctx, cancel := context.WithTimeout(ctx, commandTimeout)
	defer cancel()
	return p.node.command(ctx, false, command)
}

// Primaries asks the store for its primaries. After a success, [Client.IsCluster] is certain.
func (c *Client) Primaries(ctx context.Context) ([]Primary, error) {
	ctx, cancel := context.WithTimeout(ctx, commandTimeout)
	defer cancel()
	if !c.IsCluster() && c.detectsCluster() {
		if isCluster, err := greet(ctx, c.first.commands); err != nil {
			return nil, fmt.Errorf("valkey: %w", err)
		} else if isCluster {
			c.foundCluster()
		}
	}
	cluster := c.cluster.Load()
	if cluster == nil {
		return []Primary{{c.first}}, nil
	}
	if err := cluster.awaitRefresh(ctx); err != nil {
		return nil, err
	}
	var primaries []Primary
	for _, n := range cluster.knownPrimaries() {
		primaries = append(primaries, Primary{n})
	}
	return primaries, nil
}

// OnEachPrimary sends a command without keys to every primary at once. It returns the replies that
// came, and the errors of the servers that gave none.
func (c *Client) OnEachPrimary(ctx context.Context, command ...string) ([]any, error) {
	primaries, err := c.Primaries(ctx)
	replies, failures := make([]any, len(primaries)), make([]error, len(primaries))
	var all sync.WaitGroup
	for i, p := range primaries {
		all.Go(func() { replies[i], failures[i] = p.Do(ctx, command...) })
	}
	all.Wait()
	return slices.DeleteFunc(replies, func(reply any) bool { return reply == nil }), errors.Join(append(failures, err)...)
}

func (n *node) command(ctx context.Context, asking bool, command []string) (any, error) {
	arguments := make([]any, len(command))
	for i, word := range command {
		arguments[i] = word
	}
	pipeline := n.commands.Pipeline()
	if asking {
		pipeline.Do(ctx, "asking")
	}
	sent := pipeline.Do(ctx, arguments...)
	if _, err := pipeline.Exec(ctx); err != nil && !errors.Is(err, redis.Nil) {
		return nil, fmt.Errorf("valkey: %w", err)
	}
	return sent.Val(), nil
}

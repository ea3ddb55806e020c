package transfer

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"time"

	"github.com/redis/rueidis"
)

// patience is how long a server has to answer one pipeline.
const patience = time.Minute

// node is a connection to one database of one process.
type node struct {
	name   string // "source 10.0.0.1:6379"
	client rueidis.Client
}

// dial never uses rueidis's cluster client. It cannot pipeline transactions on
// several slots, and a transaction is what keeps a key with its TTL.
func dial(role string, e Endpoint, addr string, db int) (*node, error) {
	client, err := rueidis.NewClient(rueidis.ClientOption{
		InitAddress: []string{addr}, SelectDB: db,
		Username: e.User, Password: e.Password, TLSConfig: e.TLS,
		Dialer: net.Dialer{Timeout: 10 * time.Second}, ConnWriteTimeout: patience,
		ForceSingleClient: true,
		AlwaysRESP2:       true, // flat arrays keep a hash's order and a score's text
		AlwaysPipelining:  true,
		PipelineMultiplex: -1,
		DisableCache:      true,
		DisableRetry:      true,
		ClientSetInfo:     rueidis.DisableClientSetInfo,

		ReadBufferEachConn: 64 << 10, WriteBufferEachConn: 64 << 10,
	})
	n := &node{name: role + " " + addr, client: client}
	if err != nil {
		if client != nil {
			client.Close()
		}
		if db != 0 {
			n.name += fmt.Sprintf(", database %d", db)
		}
		return nil, n.blame(err)
	}
	return n, nil
}

var errUnknownCommand = errors.New("unknown command")

// blame says where an error came from.
func (n *node) blame(err error) error {
	if err == nil {
		return nil
	}
	if name, _, quotes := strings.Cut(err.Error(), ", with args"); quotes { // which may be a password or a key
		return fmt.Errorf("%s: %w%s", n.name, errUnknownCommand, strings.TrimPrefix(name, errUnknownCommand.Error()))
	}
	if hasCode(err, "MOVED") || hasCode(err, "ASK") {
		return fmt.Errorf("%s: the cluster is moving slots; copy again when it has settled: %w", n.name, err)
	}
	return fmt.Errorf("%s: %w", n.name, err)
}

// hasCode reports whether err is an error reply that starts with the code.
func hasCode(err error, code string) bool {
	reply, isReply := errors.AsType[*rueidis.RedisError](err)
	return isReply && strings.HasPrefix(reply.Error(), code+" ")
}

// command is a name and its arguments.
type command []string

// pipeline is commands that are sent together.
type pipeline []command

// atomically adds a transaction, and returns the index of its EXEC.
func (p *pipeline) atomically(commands ...command) int {
	*p = append(append(append(*p, command{"MULTI"}), commands...), command{"EXEC"})
	return len(*p) - 1
}

// send returns a reply for each command, or the first error among them. The
// replies inside an EXEC are the caller's to check.
func (n *node) send(ctx context.Context, p ...command) ([]rueidis.RedisMessage, error) {
	return n.sendOn(ctx, n.client, p...)
}

func (n *node) sendOn(ctx context.Context, conn rueidis.CoreClient, p ...command) ([]rueidis.RedisMessage, error) {
	replies := make([]rueidis.RedisMessage, len(p))
	for i, result := range try(ctx, conn, p) {
		var err error
		if replies[i], err = result.ToMessage(); err != nil && !rueidis.IsRedisNil(err) {
			return nil, n.blame(err)
		}
	}
	return replies, nil
}

// try sends a pipeline, and leaves each command's error to the caller.
func try(ctx context.Context, conn rueidis.CoreClient, p pipeline) []rueidis.RedisResult {
	if len(p) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	built := make([]rueidis.Completed, len(p))
	for i, c := range p {
		built[i] = conn.B().Arbitrary(c...).Build()
	}
	return conn.DoMulti(ctx, built...)
}

// apply sends commands that must all succeed, inside transactions too.
func (n *node) apply(ctx context.Context, p pipeline) ([]rueidis.RedisMessage, error) {
	replies, err := n.send(ctx, p...)
	for _, reply := range replies {
		if !reply.IsArray() {
			continue
		}
		results, _ := reply.ToArray()
		for _, result := range results {
			if err := result.Error(); err != nil {
				return nil, n.blame(err)
			}
		}
	}
	return replies, err
}

// ask sends one command and decodes its reply.
func ask[T any](ctx context.Context, n *node, decode func(*rueidis.RedisMessage) (T, error), c ...string) (value T, err error) {
	replies, err := n.send(ctx, c)
	if err != nil {
		return value, err
	}
	value, err = decode(&replies[0])
	return value, n.blame(err)
}

package transfer

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net"
	"slices"
	"strconv"
	"time"

	"github.com/redis/rueidis"

	"github.com/sluice/sluice/internal/nodeinfo"
	"github.com/sluice/sluice/internal/slot"
)

// side is the source or the target: one server, or the primaries of a cluster.
type side struct {
	Endpoint
	role      string
	primaries []string
	owners    [slot.Count]uint16 // indexes into primaries

	identities  []string      // two sides that share one hold the same data
	keys        map[int]int64 // in each database that has any
	isSluice    bool
	fieldExpiry bool          // some hashes have fields with their own TTL
	clockLead   time.Duration // its wall clock, less this machine's
	maxValue    int

	opened []*node
}

// survey finds out what stands behind the endpoint.
func (s *side) survey(ctx context.Context) error {
	s.primaries, s.keys = []string{s.Addr}, map[int]int64{}
	seed, err := s.dial(s.Addr, 0)
	if err != nil {
		return err
	}
	info, err := readInfo(ctx, seed)
	if err == nil && info.Clustered() {
		err = s.readSlots(ctx, seed)
	}
	if err != nil {
		return err
	}
	s.isSluice = info["sluice_version"] != ""
	if s.maxValue, err = readMaxValue(ctx, seed); err != nil {
		return err
	}
	if s.clockLead, err = readClockLead(ctx, seed); err != nil {
		return err
	}
	nodes, err := s.open(0)
	if err != nil {
		return err
	}
	s.identities = slices.Clone(s.primaries)
	for _, n := range nodes {
		if info, err = readInfo(ctx, n); err != nil {
			return err
		}
		s.note(info)
	}
	return nil
}

// note takes in one primary's INFO.
func (s *side) note(info nodeinfo.Fields) {
	for name, value := range info {
		var db int
		var keys int64
		if name == "run_id" || name == "master_replid" { // a replica has its primary's
			s.identities = append(s.identities, value)
		} else if _, err := fmt.Sscanf(name+":"+value, "db%d:keys=%d", &db, &keys); err == nil && keys > 0 {
			s.keys[db] += keys
			s.fieldExpiry = s.fieldExpiry || info.Parts(name).Number("subexpiry") > 0
		}
	}
}

func readInfo(ctx context.Context, n *node) (nodeinfo.Fields, error) {
	text, err := ask(ctx, n, (*rueidis.RedisMessage).ToString, "INFO")
	return nodeinfo.Parse(text), err
}

func readMaxValue(ctx context.Context, n *node) (int, error) {
	const setting = "proto-max-bulk-len"
	config, err := ask(ctx, n, (*rueidis.RedisMessage).AsStrMap, "CONFIG", "GET", setting)
	if _, refused := errors.AsType[*rueidis.RedisError](err); refused || err == nil && config[setting] == "" {
		return math.MaxInt, nil // hosted Redis often hides CONFIG
	} else if err != nil {
		return 0, err
	}
	size, err := strconv.Atoi(config[setting])
	return size, n.blame(err)
}

func readClockLead(ctx context.Context, n *node) (time.Duration, error) {
	sent := time.Now()
	parts, err := ask(ctx, n, (*rueidis.RedisMessage).AsIntSlice, "TIME")
	if err != nil {
		return 0, err
	}
	if len(parts) != 2 {
		return 0, n.blame(errReply)
	}
	return time.Unix(parts[0], parts[1]*1000).Sub(sent.Add(time.Since(sent) / 2)), nil
}

var errReply = errors.New("a reply is not in the form that Redis gives")

func (s *side) readSlots(ctx context.Context, seed *node) error {
	ranges, err := ask(ctx, seed, (*rueidis.RedisMessage).ToArray, "CLUSTER", "SLOTS")
	if err != nil {
		return err
	}
	return seed.blame(s.takeSlots(ranges))
}

// takeSlots takes in the reply to CLUSTER SLOTS, which must name each slot once.
func (s *side) takeSlots(ranges []rueidis.RedisMessage) error {
	s.primaries = nil
	served, isServed := 0, new([slot.Count]bool)
	for _, r := range ranges {
		first, last, addr, ok := s.parseRange(r)
		if !ok {
			return errReply
		}
		if !slices.Contains(s.primaries, addr) {
			s.primaries = append(s.primaries, addr)
		}
		owner := uint16(slices.Index(s.primaries, addr))
		for i := first; i <= last; i++ {
			if isServed[i] {
				return errReply
			}
			s.owners[i], isServed[i] = owner, true
			served++
		}
	}
	if served != slot.Count {
		return fmt.Errorf("the cluster serves only %d of its %d slots", served, slot.Count)
	}
	return nil
}

// parseRange reads [first, last, [host, port, ...], replica...].
func (s *side) parseRange(r rueidis.RedisMessage) (first, last int64, addr string, ok bool) {
	fields, _ := r.ToArray()
	if len(fields) < 3 {
		return 0, 0, "", false
	}
	primary, _ := fields[2].ToArray()
	if len(primary) < 2 {
		return 0, 0, "", false
	}
	host, _ := primary[0].ToString()
	if host == "" { // the host that was asked
		host, _, _ = net.SplitHostPort(s.Addr)
	}
	first, firstErr := fields[0].AsInt64()
	last, lastErr := fields[1].AsInt64()
	port, portErr := primary[1].AsInt64()
	ok = errors.Join(firstErr, lastErr, portErr) == nil && 0 <= first && first <= last && last < slot.Count
	return first, last, net.JoinHostPort(host, strconv.FormatInt(port, 10)), ok
}

// open connects to one database on each primary.
func (s *side) open(db int) (nodes []*node, err error) {
	nodes = make([]*node, len(s.primaries))
	for i, addr := range s.primaries {
		if nodes[i], err = s.dial(addr, db); err != nil {
			return nil, err
		}
	}
	return nodes, nil
}

func (s *side) dial(addr string, db int) (*node, error) {
	n, err := dial(s.role, s.Endpoint, addr, db)
	if err == nil {
		s.opened = append(s.opened, n)
	}
	return n, err
}

func (s *side) close() {
	for _, n := range s.opened {
		n.client.Close()
	}
}

// owner returns the index of the primary that holds a key.
func (s *side) owner(name string) int { return int(s.owners[slot.Of([]byte(name))]) }

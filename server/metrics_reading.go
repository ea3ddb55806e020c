package server

import (
	"encoding/json"
	"time"

	"github.com/tidwall/redcon"

	"github.com/sluice/sluice/internal/nodeinfo"
	"github.com/sluice/sluice/server/meter"
)

// Reading is all that one node can tell of itself at one moment.
type Reading struct {
	Address string
	Info    nodeinfo.Fields
	Uptime  time.Duration
	Counts  *meter.Counts // nil if the node did not answer
}

// Reading returns this node's.
func (s *Server) Reading() Reading {
	counts := s.meter.Read()
	return Reading{Uptime: time.Duration(s.Now().Mono - s.started.Mono), Counts: &counts, Address: s.address(), Info: nodeinfo.Parse(s.info(nil))}
}

// Readings returns every member's, this node's first.
func (s *Server) Readings() []Reading {
	if s.Cluster == nil {
		return []Reading{s.Reading()}
	}
	x := s.borrowExecutor(0)
	defer x.release()
	routes, errands := x.courier.broadcast(forwardTimeout, "@reading")
	readings := make([]Reading, len(errands))
	for i := range errands {
		value, err := errands[i].value()
		if err == nil {
			err = json.Unmarshal(value.Data, &readings[i])
		}
		if err != nil {
			readings[i] = Reading{Info: nodeinfo.Fields{"error": err.Error()}}
		}
		readings[i].Address = routes.Members[i].Addr
	}
	return readings
}

func sendReading(x *executor) error {
	encoded, err := json.Marshal(x.server.Reading())
	if err == nil {
		x.out.Bulk(encoded)
	}
	return err
}

// address is "" until Serve is called. Peers and the HTTP side may ask sooner.
func (s *Server) address() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.addr
}

// Explain is RL.EXPLAIN for a caller that does not speak the Redis protocol, and
// has been admitted. Its times are in milliseconds.
func (s *Server) Explain(args []string) ([]map[string]string, error) {
	x := s.borrowExecutor(0)
	defer func() {
		x.tx.Unlock()
		x.out.Reset()
		x.release()
	}()
	x.call.Args = [][]byte{[]byte("RL.EXPLAIN"), []byte("MS")}
	for _, arg := range args {
		x.call.Args = append(x.call.Args, []byte(arg))
	}
	if err := explainRequest(x); err != nil {
		return nil, err
	}
	steps := []map[string]string{}
	_, reply := redcon.ReadNextRESP(x.out.Bytes())
	for step := range reply.ForEach {
		fields := map[string]string{}
		for name, value := range step.Map() {
			fields[name] = value.String()
		}
		steps = append(steps, fields)
	}
	return steps, nil
}

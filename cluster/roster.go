package cluster

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"sync"

	"github.com/sluice/sluice/internal/atomicfile"
)

// roster is what a node remembers of its cluster across a restart.
type roster struct {
	Version int           `json:"version"`
	ID      string        `json:"id"`
	Members []rosterEntry `json:"members"`

	path   string
	log    *slog.Logger
	saving sync.WaitGroup
	mu     sync.Mutex // for Members
	file   sync.Mutex
}

type rosterEntry struct {
	ID   string `json:"id"`
	Addr string `json:"address"`
}

// nodeID has the 40 hex digits that Redis clients expect.
func nodeID(seed string) string { return fmt.Sprintf("%.20x", sha256.Sum256([]byte(seed))) }

func openRoster(o Options) (*roster, error) {
	// With nothing saved, a restart at the same address still gets the same shards.
	r := &roster{Version: 1, ID: nodeID(o.Addr.String()), log: o.Log}
	if o.Dir == "" {
		return r, nil
	}
	r.path = filepath.Join(o.Dir, "cluster.json")
	data, err := os.ReadFile(r.path)
	if errors.Is(err, fs.ErrNotExist) {
		r.ID = nodeID(rand.Text())
		return r, nil
	}
	if err == nil {
		err = json.Unmarshal(data, r)
	}
	if err == nil && r.Version != 1 {
		err = fmt.Errorf("it has format version %d, from a later release", r.Version)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read %s: %w. It holds no counts, so it can be deleted", r.path, err)
	}
	return r, nil
}

// remember saves in the background, since it is called under the node's lock.
func (r *roster) remember(members []Member) {
	if r.path == "" {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.Members = nil
	for _, m := range members {
		r.Members = append(r.Members, rosterEntry{m.ID, m.Addr})
	}
	r.saving.Go(r.save)
}

func (r *roster) save() {
	r.file.Lock()
	defer r.file.Unlock()
	r.mu.Lock()
	data, err := json.MarshalIndent(r, "", "  ")
	r.mu.Unlock()
	if err == nil {
		err = atomicfile.Write(r.path, append(data, '\n'))
	}
	if err != nil {
		r.log.Error("cannot save the list of members", "error", err)
	}
}

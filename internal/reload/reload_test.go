package reload_test

import (
	"errors"
	"io/fs"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sluice/sluice/internal/reload"
)

func TestTheFirstReadingMustBeGood(t *testing.T) {
	_, err := reload.New(slog.New(slog.DiscardHandler), "it", func() (int, error) { return 0, fs.ErrNotExist })
	if !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("got %v", err)
	}
}

func TestTheLatestGoodReadingIsKept(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var (
			log     strings.Builder
			failure error
			reads   int
		)
		latest, err := reload.New(slog.New(slog.NewTextHandler(&log, nil)), "the rules", func() (int, error) {
			reads++
			return reads, failure
		})
		if err != nil {
			t.Fatal(err)
		}
		for _, step := range []struct {
			story         string
			wait          time.Duration
			failure       error
			value, logged int
		}{
			{"a fresh reading is reused", time.Second - 1, nil, 1, 0},
			{"an old one is not", 1, nil, 2, 0},
			{"a failure keeps the last good value", time.Second, fs.ErrNotExist, 2, 1},
			{"and is logged once", time.Second, fs.ErrNotExist, 2, 1},
			{"another failure is news", time.Second, fs.ErrPermission, 2, 2},
			{"a failed reading is not retried at once", 0, nil, 2, 2},
			{"it recovers", time.Second, nil, 6, 2},
			{"after which the same failure is news", time.Second, fs.ErrPermission, 6, 3},
		} {
			time.Sleep(step.wait)
			failure = step.failure
			value := latest()
			if logged := strings.Count(log.String(), "cannot reload the rules"); value != step.value || logged != step.logged {
				t.Errorf("%s: value %d with %d log lines, want %d with %d", step.story, value, logged, step.value, step.logged)
			}
		}
	})
}

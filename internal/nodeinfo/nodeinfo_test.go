package nodeinfo

import (
	"maps"
	"strings"
	"testing"
)

// Fields survive being written out again, and a fault stays on one line.
func FuzzParse(f *testing.F) {
	f.Add("# Cluster\r\ncluster_enabled:1\r\ncluster_phase:active\r\ncluster_lost:a:1,b:2\r\nregion_eu:state=up,lag_ms=3\r\ndb0:keys=5,expires=1\r\n")
	f.Add("error:no answer\n:\ndb:keys=x,=\nregion_:")
	f.Fuzz(func(t *testing.T, text string) {
		fields := Parse(text)
		var again strings.Builder
		for name, value := range fields {
			again.WriteString(name + ":" + value + "\r\n")
		}
		if got := Parse(again.String()); !maps.Equal(got, fields) || got.Keys() != fields.Keys() {
			t.Fatalf("%q came back as %q", fields, got)
		}
		faults := fields.Faults(3)
		if strings.Contains(strings.Join(faults, ""), "\n") || fields.Silent() && len(faults) == 0 {
			t.Fatalf("%q has the faults %q", text, faults)
		}
	})
}

func TestAnErrorsTextDoesNotPassForAField(t *testing.T) {
	if got := Parse(`region_eu:state=down,error="a,state=up,b"`).Faults(1); len(got) != 1 {
		t.Errorf("the faults are %q", got)
	}
}

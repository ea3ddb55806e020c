package slot

import "testing"

func TestChecksumMatchesTheStandardCheckValue(t *testing.T) {
	if got := tables.sum([]byte("123456789")); got != 0x31C3 {
		t.Errorf("crc16 = %#x, want 0x31c3", got)
	}
}

func TestOnlyTheFirstFullTagIsHashed(t *testing.T) {
	for key, hashed := range map[string]string{
		"{user7}:minute":         "user7",
		"a{b}{c}":                "b",
		"a{{b}}":                 "{b",
		"a{}{c}":                 "a{}{c}",
		"a{b":                    "a{b",
		"}a{a-rather-long-tag}z": "a-rather-long-tag",
	} {
		if got, want := Of([]byte(key)), tables.sum([]byte(hashed))%Count; got != want {
			t.Errorf("Of(%q) = %d, want %d, the slot of %q", key, got, want, hashed)
		}
	}
}

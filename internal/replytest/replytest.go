// Package replytest makes server replies of any shape, for the tests of code that
// reads them through rueidis. It imports nothing else from Sluice.
package replytest

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/redis/rueidis"
)

// FromJSON returns the reply with the shape of a JSON text, or nil if it is not
// JSON. A string that starts with a dash is an error reply.
//
// It goes around rueidis's reader, which allocates whatever length it is told, so
// that a fuzzer spends its time in our code.
func FromJSON(t testing.TB, text []byte) *rueidis.RedisMessage {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	var value any
	if decoder.Decode(&value) != nil {
		return nil
	}
	const expiryBytes = 7
	reply := new(rueidis.RedisMessage)
	if err := reply.CacheUnmarshalView(appendValue(make([]byte, expiryBytes), value)); err != nil {
		t.Fatalf("rueidis has changed the form of a cached reply: %v", err)
	}
	return reply
}

// appendValue writes the form in which rueidis caches a reply.
func appendValue(b []byte, value any) []byte {
	switch v := value.(type) {
	case json.Number:
		if n, err := v.Int64(); err == nil {
			return appendHead(b, ':', n)
		}
		return appendText(b, ',', v.String())
	case string:
		if message, isError := strings.CutPrefix(v, "-"); isError {
			return appendText(b, '-', message)
		}
		return appendText(b, '$', v)
	case bool:
		return appendHead(b, '#', map[bool]int64{true: 1}[v])
	case []any:
		b = appendHead(b, '*', int64(len(v)))
		for _, item := range v {
			b = appendValue(b, item)
		}
		return b
	case map[string]any:
		b = appendHead(b, '%', 2*int64(len(v)))
		for _, name := range slices.Sorted(maps.Keys(v)) {
			b = appendValue(appendText(b, '$', name), v[name])
		}
		return b
	}
	return appendHead(b, '_', 0)
}

func appendHead(b []byte, kind byte, n int64) []byte {
	return binary.BigEndian.AppendUint64(append(b, kind), uint64(n))
}

func appendText(b []byte, kind byte, text string) []byte {
	return append(appendHead(b, kind, int64(len(text))), text...)
}

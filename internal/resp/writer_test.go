package resp_test

import (
	"cmp"
	"math"
	"testing"

	"github.com/sluice/sluice/internal/resp"
)

func TestWriter(t *testing.T) {
	for _, test := range []struct {
		write        func(*resp.Writer)
		resp2, resp3 string // the second is empty if it is the same
	}{
		{func(w *resp.Writer) { w.Status("OK") }, "+OK\r\n", ""},
		{func(w *resp.Writer) { w.Status("a\r\n+b") }, "+a  +b\r\n", ""},
		{func(w *resp.Writer) { w.Error("ERR 'a\r\n:1'") }, "-ERR 'a  :1'\r\n", ""},
		{func(w *resp.Writer) { w.Int(math.MinInt64) }, ":-9223372036854775808\r\n", ""},
		{func(w *resp.Writer) { w.Ints([]int64{0, 9, 10, -1, 99, 100, 1e15}) }, ":0\r\n:9\r\n:10\r\n:-1\r\n:99\r\n:100\r\n:1000000000000000\r\n", ""},
		{func(w *resp.Writer) { w.Bulk([]byte("a\r\n\x00")) }, "$4\r\na\r\n\x00\r\n", ""},
		{func(w *resp.Writer) { w.Bulk(nil) }, "$0\r\n\r\n", ""},
		{func(w *resp.Writer) { w.BulkString("é") }, "$2\r\né\r\n", ""},
		{func(w *resp.Writer) { w.Array(12) }, "*12\r\n", ""},
		{func(w *resp.Writer) { w.Verbatim("a\nb") }, "$3\r\na\nb\r\n", "=7\r\ntxt:a\nb\r\n"},
		{func(w *resp.Writer) { w.Double(1.5) }, "$3\r\n1.5\r\n", ",1.5\r\n"},
		{func(w *resp.Writer) { w.Double(math.Inf(-1)) }, "$4\r\n-inf\r\n", ",-inf\r\n"},
		{(*resp.Writer).Null, "$-1\r\n", "_\r\n"},
		{(*resp.Writer).NullArray, "*-1\r\n", "_\r\n"},
		{func(w *resp.Writer) { w.Set(3) }, "*3\r\n", "~3\r\n"},
		{func(w *resp.Writer) { w.Map(3) }, "*6\r\n", "%3\r\n"},
		{func(w *resp.Writer) { w.Push(3) }, "*3\r\n", ">3\r\n"},
		{func(w *resp.Writer) { w.Ints([]int64{9999, 1e4, -2, 10203, 1e8 - 1, 1e8}) }, ":9999\r\n:10000\r\n:-2\r\n:10203\r\n:99999999\r\n:100000000\r\n", ""},
		{func(w *resp.Writer) { w.Array(9); w.Array(10) }, "*9\r\n*10\r\n", ""},
		{func(w *resp.Writer) { w.Ints([]int64{1, 2, 3}); w.Delete(4, 8) }, ":1\r\n:3\r\n", ""},
	} {
		var w resp.Writer
		for _, want := range []string{test.resp2, cmp.Or(test.resp3, test.resp2)} {
			if test.write(&w); string(w.Bytes()) != want || w.Len() != len(want) {
				t.Errorf("RESP3 %v: wrote %q, want %q", w.RESP3(), w.Bytes(), want)
			}
			w.Reset()
			w.UseRESP3(true)
		}
	}
}

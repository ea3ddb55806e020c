package collection

import (
	"bytes"
	"fmt"
	"runtime"
	"strconv"
	"testing"
)

// kinds drives each collection as a log: add puts the nth element at one end,
// and drop takes it from the other.
var kinds = []struct {
	name      string
	empty     func() collection
	decode    func([]byte) (collection, error)
	add, drop func(c collection, j *Journal, n int, name []byte)
	disk      string // of elements -1 and 2, named "a" and "bc"
}{
	{
		"Hash", func() collection { return new(Hash) },
		func(data []byte) (collection, error) { return DecodeHash(data) },
		func(c collection, j *Journal, _ int, name []byte) { c.(*Hash).Set(j, name, name[:1]) },
		func(c collection, j *Journal, _ int, name []byte) { c.(*Hash).Remove(j, name) },
		"\x01a\x01a\x02bc\x01b",
	}, {
		"Set", func() collection { return new(Set) },
		func(data []byte) (collection, error) { return DecodeSet(data) },
		func(c collection, j *Journal, _ int, name []byte) { c.(*Set).Add(j, name) },
		func(c collection, j *Journal, _ int, name []byte) { c.(*Set).Remove(j, name) },
		"\x01a\x02bc",
	}, {
		"List", func() collection { return new(List) },
		func(data []byte) (collection, error) { return DecodeList(data) },
		func(c collection, j *Journal, _ int, name []byte) { c.(*List).Insert(j, 0, name) },
		func(c collection, j *Journal, _ int, _ []byte) { c.(*List).RemoveRange(j, c.Len()-1, c.Len()) },
		"\x02bc\x01a",
	}, {
		"SortedSet", func() collection { return new(SortedSet) },
		func(data []byte) (collection, error) { return DecodeSortedSet(data) },
		func(c collection, j *Journal, n int, name []byte) {
			c.(*SortedSet).Set(j, c.(*SortedSet).Find(name), float64(n))
		},
		func(c collection, j *Journal, n int, _ []byte) {
			z := c.(*SortedSet)
			z.RemoveRange(j, 0, z.CountBelow(float64(n), true))
		},
		"\x09\x40\x0f\xff\xff\xff\xff\xff\xffa\x0a\xc0\x00\x00\x00\x00\x00\x00\x00bc",
	},
}

// namer names elements like timestamps in milliseconds.
type namer [20]byte

func (buf *namer) name(n int) []byte { return strconv.AppendInt(buf[:0], 1.8e12+int64(n), 10) }

func TestDiskFormat(t *testing.T) {
	for _, kind := range kinds {
		c := kind.empty()
		kind.add(c, nil, -1, []byte("a"))
		kind.add(c, nil, 2, []byte("bc"))
		if got := string(c.AppendBinary([]byte("#"))); got != "#"+kind.disk {
			t.Errorf("%s is written as %q", kind.name, got)
		}
	}
}

func TestDecodeRefusesDamage(t *testing.T) {
	const one, two = "\xbf\xf0\x00\x00\x00\x00\x00\x00", "\xc0\x00\x00\x00\x00\x00\x00\x00"
	own := map[string][]string{
		"Hash": {"\x01a", "\x01a\x00\x01a\x00"},
		"Set":  {"\x01a\x01a"},
		"SortedSet": {
			"\x01a", "\x09" + two + "a\x09" + one + "b", "\x09" + one + "a\x09" + two + "a",
			"\x08\xff\xff\xff\xff\xff\xff\xff\xff", "\x08\x7f\xff\xff\xff\xff\xff\xff\xff",
		},
	}
	for _, kind := range kinds {
		for _, data := range append(own[kind.name], "\x02a", "\x80", "\x80\x00\x00", "\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01") {
			if _, err := kind.decode([]byte(data)); err == nil {
				t.Errorf("%s accepts %q", kind.name, data)
			}
		}
	}
}

func FuzzDecode(f *testing.F) {
	for _, kind := range kinds {
		f.Add([]byte(kind.disk))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, kind := range kinds {
			c, err := kind.decode(data)
			if err == nil && (!bytes.Equal(c.AppendBinary(nil), data) || c.Bytes() > 100+100*len(data)) {
				t.Errorf("%s decodes %q into %d bytes that encode as %q", kind.name, data, c.Bytes(), c.AppendBinary(nil))
			}
		}
	})
}

func TestFilterAndUnionMakeIndependentSets(t *testing.T) {
	var buf namer
	for _, size := range []int{0, 6, 100, 1000} {
		var all Set
		for n := range size {
			all.Add(nil, buf.name(n))
		}
		odd := all.Filter(func(member []byte) bool { return member[len(member)-1]%2 == 1 })
		even := all.Filter(func(member []byte) bool { return !odd.Has(member) })
		union := Union([]*Set{odd, even, odd})
		for n := range size {
			if name := buf.name(n); !union.Remove(nil, name) || !all.Remove(nil, name) || odd.Has(name) != (n%2 == 1) {
				t.Fatalf("member %d of %d is misplaced", n, size)
			}
		}
		if union.Len() != 0 || odd.Len() != size/2 || even.Len() != size/2 {
			t.Errorf("of %d members, %d are odd, %d even and %d extra", size, odd.Len(), even.Len(), union.Len())
		}
	}
}

func TestCountBefore(t *testing.T) {
	var buf namer
	var z SortedSet
	for n := range 5000 {
		z.Set(nil, z.Find(buf.name(2*n)), -7)
	}
	for n := range 10_000 {
		if before, through := z.CountBefore(buf.name(n), false), z.CountBefore(buf.name(n), true); before != (n+1)/2 || through != n/2+1 {
			t.Fatalf("%d has %d before it, and %d with it", n, before, through)
		}
	}
}

// Among 300,000 names, about twenty pairs share a digest.
func TestNamesThatShareADigestStayApart(t *testing.T) {
	var buf namer
	var h Hash
	var z SortedSet
	seen := map[digest]int{}
	for n := range 300_000 {
		d := digestOf(buf.name(n))
		if twin, shared := seen[d]; shared || n < 200 {
			for _, m := range []int{twin, n} {
				h.Set(nil, buf.name(m), buf.name(m))
				z.Set(nil, z.Find(buf.name(m)), float64(m%2))
			}
			if shared {
				h.Remove(nil, buf.name(twin))
				z.Remove(nil, buf.name(twin))
				_, inHash := h.Get(buf.name(twin))
				_, inSet := z.Score(buf.name(twin))
				value, _ := h.Get(buf.name(n))
				if score, ok := z.Score(buf.name(n)); inHash || inSet || !ok || score != float64(n%2) || !bytes.Equal(value, buf.name(n)) {
					t.Fatalf("%d and %d are confused", twin, n)
				}
			}
		}
		seen[d] = n
	}
}

func heapInUse() int {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

func TestBytesIsHonest(t *testing.T) {
	var buf namer
	for _, kind := range kinds {
		for _, size := range []struct{ added, kept int }{{5, 5}, {200, 200}, {100_000, 100_000}, {10_000, 1000}, {500, 5}} {
			all := make([]collection, 100_000/size.added)
			before, estimate := heapInUse(), 0
			for i := range all {
				all[i] = kind.empty()
				for n := range size.added {
					kind.add(all[i], nil, n, buf.name(n))
				}
				for n := range size.added - size.kept {
					kind.drop(all[i], nil, n, buf.name(n))
				}
				estimate += all[i].Bytes()
			}
			actual := heapInUse() - before
			each := actual / len(all) / size.kept
			t.Logf("%s %v: %d bytes an element, estimated at %d%%", kind.name, size, each, 100*estimate/actual)
			if estimate < actual*3/4 || estimate > actual*3/2 || each > 320 {
				t.Errorf("%s %v: estimated %d bytes, holds %d, or %d an element", kind.name, size, estimate, actual, each)
			}
			runtime.KeepAlive(all)
		}
	}
}

func TestSmallLogsDoNotAllocate(t *testing.T) {
	for _, kind := range kinds {
		for _, j := range []*Journal{nil, {}} {
			if allocs := testing.AllocsPerRun(100, slide(kind.empty(), j, 5, kind.add, kind.drop)); allocs != 0 {
				t.Errorf("%s, recorded %t: %v allocations a step", kind.name, j != nil, allocs)
			}
		}
	}
}

// slide fills c, and returns a step that adds an element and drops the oldest.
func slide(c collection, j *Journal, size int, add, drop func(collection, *Journal, int, []byte)) func() {
	var buf namer
	n := 0
	for ; n < size; n++ {
		add(c, nil, n, buf.name(n))
	}
	return func() {
		add(c, j, n, buf.name(n))
		drop(c, j, n-size, buf.name(n-size))
		j.Reset()
		n++
	}
}

func BenchmarkSlide(b *testing.B) {
	for _, kind := range kinds {
		for _, size := range []int{5, 100_000} {
			for _, j := range []*Journal{nil, {}} {
				b.Run(fmt.Sprintf("%s/%d/recorded=%t", kind.name, size, j != nil), func(b *testing.B) {
					step := slide(kind.empty(), j, size, kind.add, kind.drop)
					b.ReportAllocs()
					for b.Loop() {
						step()
					}
				})
			}
		}
	}
}

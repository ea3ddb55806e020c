package lualib

import "github.com/sluice/sluice/server/script/lua"

func tableLibrary() lua.Value {
	return library(functions{
		"concat":   concat,
		"insert":   insert,
		"remove":   remove,
		"sort":     sortTable,
		"maxn":     maxn,
		"foreach":  forEach,
		"foreachi": forEachItem,
		"getn":     func(a lua.Args) { a.Push(lua.Int(a.Len(a.Table(1)))) },
		"setn":     func(a lua.Args) { a.Table(1); a.Errorf("'setn' is obsolete") },
	}, nil)
}

func concat(a lua.Args) {
	separator, t := textOr(a, 2, ""), a.Table(1)
	first, last := a.IntOr(3, 1), a.IntOr(4, a.Len(t))
	out := a.NewBuffer()
	for i := first; i <= last; i++ {
		a.Spend(2)
		text, ok := a.ToText(a.Item(t, i))
		if !ok {
			a.Errorf("invalid value (%s) at index %d in table for 'concat'", a.Item(t, i).Kind(), i)
		}
		if out.Add(text); i < last {
			out.Add(separator)
		}
	}
	a.Push(out.Value())
}

func insert(a lua.Args) {
	t := a.Table(1)
	end := a.Len(t) + 1
	at := end
	switch a.N {
	case 2:
	case 3:
		at = a.Int(2)
	default:
		a.Errorf("wrong number of arguments to 'insert'")
	}
	for i := end; i > at; i-- {
		a.Spend(1)
		a.SetItem(t, i, a.Item(t, i-1))
	}
	a.SetItem(t, at, a.Arg(a.N))
}

func remove(a lua.Args) {
	t := a.Table(1)
	last := a.Len(t)
	at := a.IntOr(2, last)
	if at < 1 || at > last {
		return
	}
	a.Push(a.Item(t, at))
	a.Spend(last - at)
	for i := at; i < last; i++ {
		a.SetItem(t, i, a.Item(t, i+1))
	}
	a.SetItem(t, last, lua.Nil)
}

func maxn(a lua.Args) {
	largest := 0.0
	for key := range a.All(a.Table(1)) {
		if key.Kind() == lua.KindNumber {
			largest = max(largest, key.Float())
		}
	}
	a.Push(lua.Number(largest))
}

func forEach(a lua.Args) {
	t, visit := a.Table(1), a.Typed(2, lua.KindFunction)
	for key, value := a.Next(t, lua.Nil); !key.IsNil(); key, value = a.Next(t, key) {
		if result := a.Call(visit, key, value); !result.IsNil() {
			a.Push(result)
			return
		}
	}
}

func forEachItem(a lua.Args) {
	t, visit := a.Table(1), a.Typed(2, lua.KindFunction)
	for i := range a.Len(t) {
		if result := a.Call(visit, lua.Int(i+1), a.Item(t, i+1)); !result.IsNil() {
			a.Push(result)
			return
		}
	}
}

// sorter is a median-of-three quicksort. It is not stable, and it compares in
// the same sequence as Lua 5.1, so that ties end up in the same order.
type sorter struct {
	*lua.Machine
	table *lua.Table
	order lua.Value
}

func sortTable(a lua.Args) {
	s := sorter{a.Machine, a.Table(1), a.Arg(2)}
	if !s.order.IsNil() {
		a.Typed(2, lua.KindFunction)
	}
	s.sort(1, a.Len(s.table))
}

func (s sorter) at(i int) lua.Value { return s.Item(s.table, i) }

func (s sorter) less(x, y lua.Value) bool {
	if s.Spend(3); s.order.IsNil() {
		return s.Less(x, y)
	}
	return s.Call(s.order, x, y).Truthy()
}

func (s sorter) swap(i, j int) {
	x, y := s.at(i), s.at(j)
	s.SetItem(s.table, i, y)
	s.SetItem(s.table, j, x)
}

// arrange swaps items i and j if j sorts first, and reports whether it did.
func (s sorter) arrange(i, j int) bool {
	reversed := s.less(s.at(j), s.at(i))
	if reversed {
		s.swap(i, j)
	}
	return reversed
}

func (s sorter) sort(low, high int) {
	for low < high {
		if s.arrange(low, high); high-low == 1 {
			return
		}
		middle := (low + high) / 2
		if !s.arrange(low, middle) {
			s.arrange(middle, high)
		}
		if high-low == 2 {
			return
		}
		// Recursing only into the smaller side bounds the depth.
		if pivot := s.partition(low, middle, high); pivot-low < high-pivot {
			s.sort(low, pivot-1)
			low = pivot + 1
		} else {
			s.sort(pivot+1, high)
			high = pivot - 1
		}
	}
}

// partition splits the range around the item at middle, and returns its new place.
func (s sorter) partition(low, middle, high int) int {
	pivot := s.at(middle)
	s.swap(middle, high-1)
	for up, down := low, high-1; ; s.swap(up, down) {
		for up++; s.less(s.at(up), pivot); up++ {
			s.checkOrder(up <= high)
		}
		for down--; s.less(pivot, s.at(down)); down-- {
			s.checkOrder(down >= low)
		}
		if down < up {
			s.swap(high-1, up)
			return up
		}
	}
}

func (s sorter) checkOrder(inRange bool) {
	if !inRange {
		s.Errorf("invalid order function for sorting")
	}
}

package algo

import (
	"bytes"
	"errors"
	"strconv"
	"time"
)

// Window is a length of time in nanoseconds, always a whole number of
// milliseconds, or Month.
type Window int64

// Month is the UTC calendar month. Only FixedWindow takes it.
const Month Window = -1

const (
	millisecond = Window(time.Millisecond)
	second      = Window(time.Second)
	day         = Window(24 * time.Hour)
)

// windowUnits runs from the longest unit to the shortest.
var windowUnits = [...]struct {
	name   string
	length Window
}{{"d", day}, {"h", Window(time.Hour)}, {"m", Window(time.Minute)}, {"s", second}, {"ms", millisecond}}

var (
	errWindowSyntax = errors.New("window must be seconds (60) or a duration (500ms, 1m, 24h, 30d)")
	errWindowRange  = errors.New("window is out of range: must be whole milliseconds, from 1ms to 18250d (50 years)")
)

// Seconds returns a window of n seconds. If n is out of range, it returns one
// that Limit.Validate refuses.
func Seconds(n int64) Window {
	if n < 0 || n > int64(MaxWindow/second) {
		return 0
	}
	return Window(n) * second
}

// ParseWindow reads seconds ("60", "0.5"), a duration in d, h, m, s and ms
// ("500ms", "1h30m", "1.5s") or "month", in any letter case. It never allocates.
func ParseWindow(text []byte) (Window, error) {
	if n, rest := cutInteger(text); len(rest) == 0 && Seconds(n) > 0 {
		return Seconds(n), nil
	}
	return parseDuration(text)
}

func parseDuration(text []byte) (Window, error) {
	var sum Window
	for rest := text; ; {
		n, afterNumber, ok := cutDecimal(rest)
		if !ok {
			if bytes.EqualFold(text, []byte("month")) {
				return Month, nil
			}
			return 0, errWindowSyntax
		}
		unit, afterUnit := cutUnit(afterNumber)
		if unit == 0 {
			if len(afterNumber) > 0 || len(rest) < len(text) {
				return 0, errWindowSyntax
			}
			unit = second
		}
		term, ok := n.times(unit)
		if sum += term; !ok || sum > MaxWindow {
			return 0, errWindowRange
		}
		if rest = afterUnit; len(rest) == 0 {
			break
		}
	}
	if !sum.inRange() {
		return 0, errWindowRange
	}
	return sum, nil
}

// cutInteger reads leading digits. It saturates far above any window.
func cutInteger(text []byte) (n int64, rest []byte) {
	for i, c := range text {
		if c-'0' > 9 {
			return n, text[i:]
		}
		n = min(n*10+int64(c-'0'), MaxCount)
	}
	return n, nil
}

// decimal is whole + billionths/1e9, or a little more if inexact.
type decimal struct {
	whole, billionths int64
	inexact           bool
}

func cutDecimal(text []byte) (n decimal, rest []byte, ok bool) {
	if n.whole, rest = cutInteger(text); len(rest) == len(text) {
		return n, nil, false
	}
	if len(rest) < 2 || rest[0] != '.' || rest[1]-'0' > 9 {
		return n, rest, true
	}
	rest = rest[1:]
	for place := int64(1e8); len(rest) > 0 && rest[0]-'0' <= 9; place /= 10 {
		n.billionths += place * int64(rest[0]-'0')
		n.inexact = n.inexact || place == 0 && rest[0] != '0'
		rest = rest[1:]
	}
	return n, rest, true
}

// times returns n units, if that is whole milliseconds and about MaxWindow at most.
func (n decimal) times(unit Window) (Window, bool) {
	whole := mul(n.whole, int64(unit))
	fraction := n.billionths * int64(unit/millisecond)
	if n.inexact || fraction%1e9 != 0 || wide(int64(MaxWindow)).less(whole) {
		return 0, false
	}
	return Window(whole.lo) + Window(fraction/1e9)*millisecond, true
}

// cutUnit returns 0 if text does not start with a unit.
func cutUnit(text []byte) (unit Window, rest []byte) {
	const lower = 'a' - 'A'
	if len(text) > 1 && text[0]|lower == 'm' && text[1]|lower == 's' {
		return millisecond, text[2:]
	}
	if len(text) > 0 {
		for i := range windowUnits {
			if u := &windowUnits[i]; text[0]|lower == u.name[0] {
				return u.length, text[1:]
			}
		}
	}
	return 0, text
}

// String returns the window as ParseWindow reads it, such as "1h30m".
func (w Window) String() string {
	if w == Month {
		return "month"
	}
	if !w.inRange() {
		return time.Duration(w).String()
	}
	var text []byte
	for _, u := range windowUnits {
		if w >= u.length {
			text = append(strconv.AppendInt(text, int64(w/u.length), 10), u.name...)
			w %= u.length
		}
	}
	return string(text)
}

func (w Window) inRange() bool {
	return w > 0 && w <= MaxWindow && uint64(w)%uint64(millisecond) == 0
}

// untilEdge returns the time from wall to the first window edge after it.
func (w Window) untilEdge(wall int64) int64 {
	if w == Month {
		return untilNextMonth(wall)
	}
	elapsed := wall % int64(w)
	if elapsed < 0 {
		return -elapsed
	}
	return int64(w) - elapsed
}

func untilNextMonth(wall int64) int64 {
	year, month, _ := time.Unix(0, wall).UTC().Date()
	return time.Date(year, month+1, 1, 0, 0, 0, 0, time.UTC).UnixNano() - wall
}

// longest returns the most time that can lie between two edges.
func (w Window) longest() int64 {
	if w == Month {
		return int64(31 * day)
	}
	return int64(w)
}

package load

import "math/rand/v2"

// Keys returns the key number of each call in turn.
type Keys func() int

// Uniform picks among n keys at random.
func Uniform(n int) Keys { return func() int { return rand.IntN(n) } }

// InTurn goes round n keys in order.
func InTurn(n int) Keys {
	next := -1
	return func() int {
		if next++; next == n {
			next = 0
		}
		return next
	}
}

// Zipf picks among n keys, each about as often as the first divided by its rank.
// It goes round a million picks, since making one costs a good part of a call.
func Zipf(n int) Keys {
	zipf := rand.NewZipf(rand.New(rand.NewPCG(1, 2)), 1.01, 1, uint64(n-1))
	picks := make([]int32, 1<<20)
	for i := range picks {
		picks[i] = int32(zipf.Uint64())
	}
	next := InTurn(len(picks))
	return func() int { return int(picks[next()]) }
}

package policy

import "unsafe"

// Fields arrive as bytes from the wire and as strings from HTTP. These views
// let one matcher read both with no copy. Nothing writes through them.

func stringOf(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }

func bytesOf(s string) []byte { return unsafe.Slice(unsafe.StringData(s), len(s)) }

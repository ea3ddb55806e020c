//go:build !linux

package direct

import "errors"

const supported = false

func receive(uintptr, []byte) (int, error) { return 0, errors.ErrUnsupported }
func send(uintptr, []byte) int             { return 0 }

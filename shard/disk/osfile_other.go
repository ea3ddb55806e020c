//go:build !linux

package disk

import "os"

func openForWriting(path string) (appender, error) { return os.OpenFile(path, os.O_WRONLY, 0) }

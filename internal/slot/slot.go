// Package slot maps a key to its Redis Cluster slot. It imports nothing else
// from Sluice.
package slot

import "bytes"

// Count is the number of slots.
const Count = 16384

// Of returns the key's slot: the CRC16 of its {tag} if it has one that is not
// empty, and otherwise of the whole key.
func Of(key []byte) uint16 {
	if open := bytes.IndexByte(key, '{'); open >= 0 {
		if length := bytes.IndexByte(key[open+1:], '}'); length > 0 {
			key = key[open+1 : open+1+length]
		}
	}
	return crc16(key) % Count
}

// crc16 is CRC-16/XMODEM, eight bytes at a step: a byte at a time, every
// look-up waits for the one before, and that cost more than the decision.
func crc16(b []byte) (crc uint16) {
	for ; len(b) >= 8; b = b[8:] {
		crc = tables[7][b[0]^byte(crc>>8)] ^ tables[6][b[1]^byte(crc)] ^
			tables[5][b[2]] ^ tables[4][b[3]] ^ tables[3][b[4]] ^
			tables[2][b[5]] ^ tables[1][b[6]] ^ tables[0][b[7]]
	}
	for _, c := range b {
		crc = crc<<8 ^ tables[0][c^byte(crc>>8)]
	}
	return crc
}

// tables[n][c] is the CRC of the byte c followed by n zero bytes.
var tables = func() (t [8][256]uint16) {
	const polynomial = 0x1021
	for c := range 256 {
		crc := uint16(c) << 8
		for n := range t {
			for range 8 {
				crc = crc<<1 ^ polynomial*(crc>>15)
			}
			t[n][c] = crc
		}
	}
	return t
}()

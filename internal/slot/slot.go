// Package slot maps a key to its Redis Cluster slot. It imports nothing else
// from Sluice.
package slot

import (
	"bytes"
	"encoding/binary"
)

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
	return tables.sum(key) % Count
}

// crcTables[n][c] is the CRC of the byte c followed by n zero bytes.
type crcTables [8][256]uint16

// sum is CRC-16/XMODEM, eight bytes at a step: a byte at a time, every
// look-up waits for the one before, and that cost more than the decision.
//
//go:noinline
func (t *crcTables) sum(b []byte) uint16 {
	crc, at := uint16(0), 0
	for ; at <= len(b)-8; at += 8 {
		b := (*[8]byte)(b[at : at+8])
		first := binary.BigEndian.Uint16(b[:]) ^ crc
		crc = t[5][b[2]] ^ t[4][b[3]] ^ t[3][b[4]] ^ t[2][b[5]] ^ t[1][b[6]] ^ t[0][b[7]] ^ t[7][first>>8] ^ t[6][byte(first)]
	}
	for ; at < len(b); at++ {
		crc = crc<<8 ^ t[0][b[at]^byte(crc>>8)]
	}
	return crc
}

var tables = func() (t crcTables) {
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

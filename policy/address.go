package policy

import (
	"fmt"
	"net/netip"
	"strings"
)

// ipField is the number of the field "ip" in every policy.
const ipField = 0

// parseAddress gives every spelling of an address one value. It drops brackets,
// a port and a zone, and reads an IPv4-mapped address as IPv4.
func parseAddress(text string) (netip.Addr, bool) {
	if colon := strings.IndexByte(text, ':'); colon >= 0 {
		if text[0] == '[' && text[len(text)-1] == ']' {
			text = text[1 : len(text)-1]
		} else if text[0] == '[' || strings.LastIndexByte(text, ':') == colon {
			socket, err := netip.ParseAddrPort(text)
			return socket.Addr().WithZone("").Unmap(), err == nil
		}
		text, _, _ = strings.Cut(text, "%") // netip would intern each new zone
	}
	addr, err := netip.ParseAddr(text)
	return addr.Unmap(), err == nil
}

// parseRange reads an address or a CIDR range in a policy file.
func parseRange(text string) (netip.Prefix, error) {
	prefix, err := netip.ParsePrefix(text)
	if addr, addrErr := netip.ParseAddr(text); addrErr == nil && addr.Zone() == "" {
		prefix, err = addr.Prefix(addr.BitLen())
	}
	if err != nil {
		return prefix, fmt.Errorf("%.64q is not an address or a CIDR range such as 10.0.0.0/8", text)
	}
	if prefix != prefix.Masked() {
		return prefix, fmt.Errorf("%s does not start its range; did you mean %s or %s?", text, prefix.Masked(), prefix.Addr())
	}
	if prefix.Addr().Is4In6() {
		return prefix.Addr().Unmap().Prefix(prefix.Bits() - 96)
	}
	return prefix, nil
}

// appendDigits appends an address's family and then its bits, four to a byte,
// so that a range is a few prefixes of this text.
func appendDigits(dst []byte, addr netip.Addr) []byte {
	if addr.Is4() {
		b := addr.As4()
		return append(dst, 4, b[0]>>4, b[0]&15, b[1]>>4, b[1]&15, b[2]>>4, b[2]&15, b[3]>>4, b[3]&15)
	}
	dst = append(dst, 6)
	for _, b := range addr.As16() {
		dst = append(dst, b>>4, b&15)
	}
	return dst
}

// digitPrefixes returns the prefixes, at most eight, that make up a range.
func digitPrefixes(p netip.Prefix) []string {
	whole := (p.Bits() + 3) / 4
	digits := appendDigits(nil, p.Addr())[:1+whole]
	prefixes := make([]string, 1<<(4*whole-p.Bits()))
	for i := range prefixes {
		prefixes[i] = string(digits)
		digits[whole]++
	}
	return prefixes
}

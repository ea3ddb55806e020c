package client

import (
	"net/http"
	"net/netip"
	"slices"
	"strings"
)

// KeyFunc says whom a request counts against. It returns "" if it cannot tell.
type KeyFunc func(*http.Request) string

// ByHeader counts by a header, such as an API key. Callers choose their headers,
// so put it behind authentication, or behind a limit ByAddress.
func ByHeader(name string) KeyFunc {
	return func(r *http.Request) string { return r.Header.Get(name) }
}

// ByAddress counts by Address. An IPv6 address counts as its /64, all of which
// one host may hold.
func ByAddress(proxies ...netip.Prefix) KeyFunc {
	return func(r *http.Request) string {
		switch addr := Address(r, proxies...); {
		case addr.Is4():
			return addr.String()
		case addr.Is6():
			return netip.PrefixFrom(addr, 64).Masked().String()
		}
		return ""
	}
}

// Address returns the caller's IP address, which is not valid if the connection
// has none.
//
// X-Forwarded-For is believed only as far as the given proxies wrote it: it is
// read from its end, for as long as the sender is one of them.
func Address(r *http.Request, proxies ...netip.Prefix) netip.Addr {
	addr := parseHop(r.RemoteAddr)
	for _, line := range slices.Backward(r.Header.Values("X-Forwarded-For")) {
		for line != "" {
			comma := strings.LastIndexByte(line, ',')
			hop := parseHop(line[comma+1:])
			if !hop.IsValid() || !slices.ContainsFunc(proxies, func(p netip.Prefix) bool { return p.Contains(addr) }) {
				return addr
			}
			addr, line = hop, line[:max(comma, 0)]
		}
	}
	return addr
}

// parseHop reads an address, with or without a port.
func parseHop(text string) netip.Addr {
	text = strings.TrimSpace(text)
	withPort, err := netip.ParseAddrPort(text)
	addr := withPort.Addr()
	if err != nil {
		addr, _ = netip.ParseAddr(strings.Trim(text, "[]"))
	}
	return addr.Unmap().WithZone("")
}

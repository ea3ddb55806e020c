package main

import (
	"crypto/tls"
	"fmt"
	"math"
	"net"
	"strings"

	"github.com/sluice/sluice/server"
	"github.com/sluice/sluice/server/web"
)

const (
	httpOffset     = 3000
	maxHTTPClients = 4096
)

// startHTTP returns the HTTP side and its URL, or nil and "off".
func (o *options) startHTTP(clients *net.TCPAddr, config *server.Config) (*web.Site, string, error) {
	address, err := o.httpAddress(clients, config)
	if address == nil || err != nil {
		return nil, "off", err
	}
	listener, err := net.ListenTCP("tcp", address)
	if err != nil {
		return nil, "", fmt.Errorf("%w; choose another --http address, or --http off", err)
	}
	site := web.Config{
		Log: config.Log, MaxClients: min(config.MaxClients, maxHTTPClients),
		NeedsPassword: config.Passwords != nil, NeedsCertificate: o.tlsCA != "",
	}
	scheme := "http://"
	if config.TLS != nil {
		scheme, site.TLS = "https://", certificateOptional(config.TLS)
	}
	return web.Start(listener, site), scheme + listener.Addr().String(), nil
}

// httpAddress returns nil if HTTP is off.
func (o *options) httpAddress(clients *net.TCPAddr, config *server.Config) (*net.TCPAddr, error) {
	switch {
	case strings.EqualFold(o.http, "off"):
		return nil, nil
	case o.http != "":
		address, err := net.ResolveTCPAddr("tcp", o.http)
		if err != nil {
			return nil, usagef("--http takes host:port or off: %w", err)
		}
		return address, o.checkExposure("--http", o.http, address, config.Passwords != nil)
	case int(o.port)+httpOffset > math.MaxUint16:
		config.Log.Warn("HTTP is off, since --port + 3000 is not a port; set --http to have it")
		return nil, nil
	}
	address := &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)}
	if clients.IP.IsLoopback() {
		address.IP = clients.IP
	}
	if o.port != 0 { // which asks for any free port, here too
		address.Port = int(o.port) + httpOffset
	}
	return address, nil
}

// certificateOptional lets a caller with no certificate as far as the health checks.
func certificateOptional(strict *tls.Config) *tls.Config {
	return &tls.Config{GetConfigForClient: func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
		config, err := strict.GetConfigForClient(hello)
		if err == nil && config.ClientAuth == tls.RequireAndVerifyClientCert {
			config = config.Clone()
			config.ClientAuth = tls.VerifyClientCertIfGiven
		}
		return config, err
	}}
}

package compare

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"time"
)

// writeCertificate returns a PEM file with a new certificate and its key, and a
// client that trusts it.
func writeCertificate(dir string) (path string, client *tls.Config, err error) {
	public, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		return "", nil, err
	}
	template := &x509.Certificate{DNSNames: []string{"localhost"}, NotAfter: time.Now().Add(24 * time.Hour)}
	certificate, certificateErr := x509.CreateCertificate(rand.Reader, template, template, public, private)
	key, keyErr := x509.MarshalPKCS8PrivateKey(private)
	if err := errors.Join(certificateErr, keyErr); err != nil {
		return "", nil, err
	}
	text := slices.Concat(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}),
		pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}))
	client = &tls.Config{ServerName: "localhost", RootCAs: x509.NewCertPool()}
	client.RootCAs.AppendCertsFromPEM(text)
	path = filepath.Join(dir, "tls.pem")
	return path, client, os.WriteFile(path, text, 0o600)
}

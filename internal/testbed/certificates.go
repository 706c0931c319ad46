package testbed

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"time"
)

// Certificates is an authority and one certificate from it, good for a server on loopback and for
// its clients.
type Certificates struct {
	// CA, Cert and Key are the paths of PEM files.
	CA, Cert, Key string
	// Client trusts the authority and presents the certificate.
	Client *tls.Config
}

// MakeCertificates makes a new authority each time.
func MakeCertificates(t T) *Certificates {
	t.Helper()
	authority, authorityKey := issue(t, &x509.Certificate{
		Subject: pkix.Name{CommonName: "testbed authority"},
		IsCA:    true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}, nil, nil)
	leaf, key := issue(t, &x509.Certificate{
		Subject:     pkix.Name{CommonName: "localhost"},
		DNSNames:    []string{"localhost"},
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}, authority, authorityKey)
	keyBytes, err := x509.MarshalPKCS8PrivateKey(key)
	Must(t, err)

	write := func(name, kind string, der []byte) string {
		return WriteFile(t, name, string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der})))
	}
	roots := x509.NewCertPool()
	roots.AddCert(authority)
	return &Certificates{
		CA:   write("ca.pem", "CERTIFICATE", authority.Raw),
		Cert: write("cert.pem", "CERTIFICATE", leaf.Raw),
		Key:  write("key.pem", "PRIVATE KEY", keyBytes),
		Client: &tls.Config{
			RootCAs:      roots,
			Certificates: []tls.Certificate{{Certificate: [][]byte{leaf.Raw}, PrivateKey: key}},
		},
	}
}

// issue makes a key and its certificate, which signs itself if there is no issuer.
func issue(t T, template, issuer *x509.Certificate, issuerKey *ecdsa.PrivateKey) (*x509.Certificate, *ecdsa.PrivateKey) {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	Must(t, err)
	if issuer == nil {
		issuer, issuerKey = template, key
	}
	template.NotBefore, template.NotAfter = time.Now().Add(-time.Hour), time.Now().Add(24*time.Hour)
	der, err := x509.CreateCertificate(rand.Reader, template, issuer, key.Public(), issuerKey)
	Must(t, err)
	certificate, err := x509.ParseCertificate(der)
	Must(t, err)
	return certificate, key
}

package store

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"

	"graphquota/internal/policy"
)

// loadTLS returns nil for a plain connection.
func loadTLS(files *policy.TLS) (*tls.Config, error) {
	if files == nil {
		return nil, nil
	}
	config := new(tls.Config)
	if files.CA != "" {
		pem, err := os.ReadFile(files.CA)
		if err != nil {
			return nil, fmt.Errorf("store.tls.ca: %w", err)
		}
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("store.tls.ca: %s holds no PEM certificate", files.CA)
		}
	}
	if files.Cert != "" {
		// The files are read for each connection, so that a renewed certificate needs no restart.
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
			certificate, err := tls.LoadX509KeyPair(files.Cert, files.Key)
			return &certificate, err
		}
		if _, err := config.GetClientCertificate(nil); err != nil {
			return nil, fmt.Errorf("store.tls: cert %s and key %s: %w", files.Cert, files.Key, err)
		}
	}
	return config, nil
}

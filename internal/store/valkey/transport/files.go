package transport

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strings"
	"sync"

	"graphquota/internal/store/settings"
)

// reread is a value that is parsed from files, and parsed again when they have changed. While they are
// unusable, as when only one of a certificate and its key has been replaced, the last good value stays.
type reread[V any] struct {
	files []settingFile
	parse func(contents [][]byte) (V, error)
	log   *slog.Logger

	mu       sync.Mutex
	contents [][]byte
	value    V
	failing  bool
}

// settingFile is a file that a setting names. With an empty path, its content is nil.
type settingFile struct{ setting, path string }

// newReread returns what gives the current value. It fails unless the files are usable now.
func newReread[V any](log *slog.Logger, parse func([][]byte) (V, error), files ...settingFile) (func() V, error) {
	r := &reread[V]{files: files, parse: parse, log: log}
	if err := r.updateLocked(); err != nil {
		return nil, err
	}
	return r.current, nil
}

func (r *reread[V]) current() V {
	r.mu.Lock()
	err := r.updateLocked()
	value, isNews := r.value, err != nil && !r.failing
	r.failing = err != nil
	r.mu.Unlock()
	if isNews {
		r.log.Warn("cannot use a file of the store's settings, so its last good content stays in use", "error", err)
	}
	return value
}

func (r *reread[V]) updateLocked() error {
	contents := make([][]byte, len(r.files))
	for i, file := range r.files {
		if file.path == "" {
			continue
		}
		content, err := os.ReadFile(file.path)
		if err != nil {
			return fmt.Errorf("%s: %w", file.setting, err)
		}
		contents[i] = bytes.TrimPrefix(content, []byte("\uFEFF"))
	}
	if slices.EqualFunc(contents, r.contents, bytes.Equal) {
		return nil
	}
	value, err := r.parse(contents)
	if err == nil {
		r.value, r.contents = value, contents
	}
	return err
}

// followPassword returns what gives the password. Space around the one in a file is not part of it.
func followPassword(s *settings.Store, log *slog.Logger) (func() string, error) {
	path := s.PasswordFile
	if path == "" {
		return func() string { return s.Password }, nil
	}
	return newReread(log, func(contents [][]byte) (string, error) {
		password := strings.TrimSpace(string(contents[0]))
		if password == "" {
			return "", errors.New("store.password_file: " + path + " is empty")
		}
		return password, nil
	}, settingFile{"store.password_file", path})
}

// followTLS returns nil for plain connections.
func followTLS(t *settings.TLS, log *slog.Logger) (func() *tls.Config, error) {
	if t == nil {
		return nil, nil
	}
	return newReread(log, func(contents [][]byte) (*tls.Config, error) {
		config := &tls.Config{ServerName: t.ServerName}
		if t.CA != "" {
			config.RootCAs = x509.NewCertPool()
			if !config.RootCAs.AppendCertsFromPEM(contents[0]) {
				return nil, fmt.Errorf("store.tls.ca: %s holds no PEM certificate", t.CA)
			}
		}
		if t.Cert != "" {
			certificate, err := tls.X509KeyPair(contents[1], contents[2])
			if err != nil {
				return nil, fmt.Errorf("store.tls: cert %s and key %s: %w", t.Cert, t.Key, err)
			}
			// Unlike Certificates, this presents it even if the server names other authorities.
			config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &certificate, nil }
		}
		return config, nil
	}, settingFile{"store.tls.ca", t.CA}, settingFile{"store.tls.cert", t.Cert}, settingFile{"store.tls.key", t.Key})
}

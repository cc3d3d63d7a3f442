package containers

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"os"
	"strings"

	"github.com/go-sql-driver/mysql"
)

// applyTLS turns the mysql client's ssl-* options among the parameters into a
// TLS configuration. They name files, so a child process can do the same.
func applyTLS(config *mysql.Config) error {
	take := func(name string) string {
		value := config.Params[name]
		delete(config.Params, name)
		return value
	}
	mode, ca, cert, key := strings.ToUpper(take("ssl-mode")), take("ssl-ca"), take("ssl-cert"), take("ssl-key")
	if mode+ca+cert+key == "" {
		return nil
	}
	host, _, _ := net.SplitHostPort(config.Addr)
	secure := &tls.Config{ServerName: host, MinVersion: tls.VersionTLS12}
	if ca != "" {
		pem, err := os.ReadFile(ca)
		if err != nil {
			return fmt.Errorf("ssl-ca: %w", err)
		}
		secure.RootCAs = x509.NewCertPool()
		if !secure.RootCAs.AppendCertsFromPEM(pem) {
			return fmt.Errorf("ssl-ca: %s holds no PEM certificate", ca)
		}
	}
	if (cert == "") != (key == "") {
		return errors.New("a client certificate needs both ssl-cert and ssl-key")
	}
	if cert != "" {
		pair, err := tls.LoadX509KeyPair(cert, key)
		if err != nil {
			return fmt.Errorf("ssl-cert and ssl-key: %w", err)
		}
		secure.Certificates = []tls.Certificate{pair}
	}
	switch mode {
	case "", "VERIFY_IDENTITY":
	case "VERIFY_CA":
		secure.InsecureSkipVerify = true
		secure.VerifyConnection = func(state tls.ConnectionState) error { return verifyChain(state, secure.RootCAs) }
	case "REQUIRED", "PREFERRED", "DISABLED":
		if ca != "" {
			return fmt.Errorf("ssl-mode=%s would not check ssl-ca; use VERIFY_CA or VERIFY_IDENTITY", mode)
		}
		secure.InsecureSkipVerify = true
	default:
		return fmt.Errorf("ssl-mode: got %q, want DISABLED, PREFERRED, REQUIRED, VERIFY_CA or VERIFY_IDENTITY", mode)
	}
	config.TLS, config.TLSConfig, config.AllowFallbackToPlaintext = secure, "", mode == "PREFERRED"
	if mode == "DISABLED" {
		config.TLS = nil
	}
	return nil
}

// verifyChain checks who signed the server's certificate, but not whom it names.
func verifyChain(state tls.ConnectionState, roots *x509.CertPool) error {
	intermediates := x509.NewCertPool()
	for _, certificate := range state.PeerCertificates[1:] {
		intermediates.AddCert(certificate)
	}
	_, err := state.PeerCertificates[0].Verify(x509.VerifyOptions{Roots: roots, Intermediates: intermediates})
	return err
}

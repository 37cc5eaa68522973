package standin

import (
	"cmp"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"
)

// authority is made for this run. Its key is never written down.
var authority = sync.OnceValues(func() (*tls.Certificate, error) {
	return issue(&x509.Certificate{
		Subject: pkix.Name{CommonName: "guardproof stand-in"}, IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}, nil)
})

func certificate(host string) (*tls.Certificate, error) {
	issuer, err := authority()
	if err != nil {
		return nil, err
	}
	template := &x509.Certificate{
		Subject:  pkix.Name{Organization: []string{"guardproof"}},
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	if ip := net.ParseIP(host); ip != nil {
		template.IPAddresses = []net.IP{ip}
	} else {
		template.DNSNames = []string{host}
	}
	return issue(template, issuer)
}

// issue signs a certificate, which with no issuer signs itself.
func issue(template *x509.Certificate, issuer *tls.Certificate) (*tls.Certificate, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	template.NotBefore, template.NotAfter = time.Now().Add(-time.Hour), time.Now().AddDate(0, 0, 30)
	issuer = cmp.Or(issuer, &tls.Certificate{Leaf: template, PrivateKey: key})
	signed, err := x509.CreateCertificate(rand.Reader, template, issuer.Leaf, key.Public(), issuer.PrivateKey)
	if err != nil {
		return nil, err
	}
	leaf, err := x509.ParseCertificate(signed)
	return &tls.Certificate{Certificate: [][]byte{signed}, PrivateKey: key, Leaf: leaf}, err
}

var (
	// A runtime adds the file in one of addsTrust to its own authorities, and takes that in setsTrust in their place.
	addsTrust     = []string{"NODE_EXTRA_CA_CERTS", "DENO_CERT"}
	setsTrust     = []string{"SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO", "AWS_CA_BUNDLE"}
	systemBundles = []string{"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem"}
)

// Trust returns the variables by which a process trusts the stand-in as well as all that it did.
// setting gives the file that a variable names now, or "". The new files go in the folder.
func Trust(folder string, setting func(name string) string) (map[string]string, error) {
	issuer, err := authority()
	if err != nil {
		return nil, err
	}
	ours := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: issuer.Certificate[0]})
	usual := setting("SSL_CERT_FILE")
	for _, path := range systemBundles {
		if _, err := os.Stat(path); err == nil {
			usual = cmp.Or(usual, path)
		}
	}
	env, made := map[string]string{}, map[string]string{}
	for _, name := range slices.Concat(addsTrust, setsTrust) {
		source := setting(name)
		if slices.Contains(setsTrust, name) {
			source = cmp.Or(source, usual)
		}
		if made[source] == "" {
			made[source] = filepath.Join(folder, fmt.Sprintf("authorities-%d.pem", len(made)))
			theirs, _ := os.ReadFile(source)
			if err := os.WriteFile(made[source], slices.Concat(ours, theirs), 0o644); err != nil {
				return nil, err
			}
		}
		env[name] = made[source]
	}
	return env, nil
}

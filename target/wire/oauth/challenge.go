package oauth

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/oauthex"

	"github.com/guardproof/guardproof/target/wire"
)

// challenge asks for the tool list without a token. It gives the headers of the
// denial, which say where to log in, or nil if there was none.
func challenge(ctx context.Context, address string) (http.Header, error) {
	ctx, cancel := context.WithTimeout(ctx, requestLimit)
	defer cancel()
	client, err := wire.ConnectHTTP(ctx, wire.Endpoint{URL: address}, wire.Options{})
	if err == nil {
		defer client.Close()
		_, err = client.ListTools(ctx)
	}
	if denial, ok := errors.AsType[*wire.StatusError](err); ok && (denial.Status == http.StatusUnauthorized || denial.Status == http.StatusForbidden) {
		return denial.Header, nil
	}
	return nil, err
}

// resourceOf gives the name that the server has for itself. The library insists
// on that exact text, while users add a query or a slash and servers name only
// their origin. A name on another host would get the server a token for that host.
func resourceOf(ctx context.Context, client *http.Client, address string, denial http.Header) (*url.URL, error) {
	given, err := wire.ParseURL(address)
	if err != nil {
		return nil, err
	}
	given.User, given.Fragment = nil, ""
	challenges, _ := oauthex.ParseWWWAuthenticate(denial.Values("WWW-Authenticate"))
	for _, c := range challenges {
		named := namedResource(ctx, client, given, c.Params["resource_metadata"])
		switch {
		case named == nil:
		case wire.SameHost(given, named) && strings.HasPrefix(given.Path+"/", strings.TrimSuffix(named.Path, "/")+"/"):
			return named, nil
		default:
			return nil, fmt.Errorf("the server asks for a token for %q, which is not the address given", named)
		}
	}
	return given, nil
}

// namedResource leaves metadata on another host, and every failure, to the library.
func namedResource(ctx context.Context, client *http.Client, server *url.URL, metadataURL string) *url.URL {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, metadataURL, nil)
	if err != nil || !wire.SameHost(server, req.URL) {
		return nil
	}
	resp, err := client.Do(req)
	if err != nil {
		return nil
	}
	defer resp.Body.Close()
	var metadata oauthex.ProtectedResourceMetadata
	_ = json.NewDecoder(io.LimitReader(resp.Body, 1<<20)).Decode(&metadata)
	named, _ := wire.ParseURL(metadata.Resource)
	return named
}

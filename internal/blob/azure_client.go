package blob

import (
	"bytes"
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"

	"github.com/weirstream/weir/internal/sleep"
	"github.com/weirstream/weir/internal/storage"
)

// The Blob service is called directly: weir needs eight kinds of request, and current versions of the SDK link in Apache Arrow.

const (
	azureVersion  = "2023-11-03"
	azureAttempts = 3
	// tokenTimeout allows for the chain's last resort, the Azure CLI, which starts slowly.
	tokenTimeout = 30 * time.Second
	// tokenMargin is how long before its end a token is replaced.
	tokenMargin = 4 * time.Minute
)

// azureCall is one request.
type azureCall struct {
	// verb says in an error what was tried.
	verb   string
	method string
	// name is the file's. A request without one is for the container.
	name   string
	query  url.Values
	header map[string]string
	body   []byte
}

// azureError is a refusal by the service.
type azureError struct {
	status int
	code   string
	error
}

func (e *azureError) Unwrap() error { return e.error }

func refusalOf(err error) (status int, code string) {
	if refusal, ok := errors.AsType[*azureError](err); ok {
		return refusal.status, refusal.code
	}
	return 0, ""
}

func (a *container) place() string { return fmt.Sprintf("container %q at %s", a.name, a.endpoint) }

func (a *container) httpClient() *http.Client {
	a.once.Do(func() {
		a.client = &http.Client{
			Transport: &http.Transport{
				Proxy: http.ProxyFromEnvironment, MaxIdleConnsPerHost: 32, IdleConnTimeout: a.stall / 2, DisableCompression: true,
				DialContext: dialWatched(a.stall),
			},
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		}
	})
	return a.client
}

func (a *container) Close() { a.httpClient().CloseIdleConnections() }

// send returns a reply that reports success. It tries again after a failure that is quick and may pass.
func (a *container) send(ctx context.Context, call azureCall) (*http.Response, error) {
	for attempt := 1; ; attempt++ {
		request, err := a.request(ctx, call)
		if err != nil {
			return nil, err
		}
		var passing bool
		reply, err := a.httpClient().Do(request)
		if failure, ok := errors.AsType[*url.Error](err); ok { // its own text has the URL, and so the SAS
			passing, err = !failure.Timeout(), fmt.Errorf("cannot reach %s (%w): check the network, the account in the URL, and azure.endpoint", a.place(), storage.Failure(failure.Err))
		} else if err != nil || reply.StatusCode < http.StatusMultipleChoices {
			return reply, err
		} else {
			passing = reply.StatusCode >= http.StatusInternalServerError || reply.StatusCode == http.StatusTooManyRequests
			err = a.explain(call, reply)
		}
		if !passing || attempt == azureAttempts {
			return nil, err
		}
		if !sleep.For(ctx, time.Duration(attempt)*50*time.Millisecond) {
			return nil, ctx.Err()
		}
	}
}

// do is send for a reply that is short. Its XML goes into result, unless that is nil.
func (a *container) do(ctx context.Context, call azureCall, result any) (http.Header, error) {
	reply, err := a.send(ctx, call)
	if err != nil {
		return nil, err
	}
	defer reply.Body.Close()
	body, err := io.ReadAll(reply.Body)
	if err == nil && result != nil {
		err = xml.Unmarshal(body, result)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read the reply of %s: %w", a.place(), storage.Failure(err))
	}
	return reply.Header, nil
}

func (a *container) request(ctx context.Context, call azureCall) (*http.Request, error) {
	target := *a.endpoint
	if target.Path += "/" + a.name; call.name != "" {
		target.Path += "/" + a.prefix + call.name
	}
	target.RawPath = strings.ReplaceAll(target.EscapedPath(), "+", "%2B")
	query, _ := a.options.sas() // it was checked with the options
	maps.Copy(query, call.query)
	target.RawQuery = strings.ReplaceAll(query.Encode(), "+", "%20")
	request, err := http.NewRequestWithContext(ctx, call.method, target.String(), bytes.NewReader(call.body))
	if err != nil {
		return nil, fmt.Errorf("cannot make a request of the name %q", call.name)
	}
	request.Header.Set("x-ms-version", azureVersion)
	request.Header.Set("x-ms-date", time.Now().UTC().Format(http.TimeFormat))
	for name, value := range call.header {
		request.Header.Set(name, value)
	}
	switch {
	case a.options.AccountKey != "":
		request.Header.Set("Authorization", "SharedKey "+a.account+":"+a.signature(request, query))
	case a.options.SASToken == "":
		token, err := a.bearer(ctx)
		if err != nil {
			return nil, err
		}
		request.Header.Set("Authorization", "Bearer "+token)
	}
	return request, nil
}

// signature is that of the Shared Key scheme. Of its eleven standard headers, weir sends two.
func (a *container) signature(r *http.Request, query url.Values) string {
	const contentLength, ifNoneMatch = 3, 9
	lines := make([]string, 12)
	lines[0], lines[ifNoneMatch] = r.Method, r.Header.Get("If-None-Match")
	if r.ContentLength > 0 {
		lines[contentLength] = strconv.FormatInt(r.ContentLength, 10)
	}
	for _, name := range slices.Sorted(maps.Keys(r.Header)) {
		if strings.HasPrefix(name, "X-Ms-") {
			lines = append(lines, strings.ToLower(name)+":"+r.Header.Get(name))
		}
	}
	lines = append(lines, "/"+a.account+r.URL.EscapedPath())
	for _, name := range slices.Sorted(maps.Keys(query)) {
		lines = append(lines, name+":"+query.Get(name))
	}
	key, _ := base64.StdEncoding.DecodeString(string(a.options.AccountKey)) // it was checked with the options
	mac := hmac.New(sha256.New, key)
	mac.Write([]byte(strings.Join(lines, "\n")))
	return base64.StdEncoding.EncodeToString(mac.Sum(nil))
}

// bearer returns a token of the default credentials, which are looked for anew after any failure.
func (a *container) bearer(ctx context.Context) (string, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if time.Until(a.token.ExpiresOn) > tokenMargin {
		return a.token.Token, nil
	}
	var err error
	if a.chain == nil {
		a.chain, err = azidentity.NewDefaultAzureCredential(&azidentity.DefaultAzureCredentialOptions{
			ClientOptions: azcore.ClientOptions{Telemetry: policy.TelemetryOptions{Disabled: true}},
		})
	}
	if err == nil {
		brief, cancel := context.WithTimeout(ctx, tokenTimeout)
		defer cancel()
		a.token, err = a.chain.GetToken(brief, policy.TokenRequestOptions{Scopes: []string{"https://storage.azure.com/.default"}})
	}
	if err != nil {
		a.chain, a.token = nil, azcore.AccessToken{}
		return "", cmp.Or(ctx.Err(), fmt.Errorf("no credentials for %s: set azure.account_key or azure.sas_token, or AZURE_TENANT_ID, AZURE_CLIENT_ID and "+
			"AZURE_CLIENT_SECRET, or give the process a managed identity, or run `az login` (%.600s)", a.place(), strings.Join(strings.Fields(err.Error()), " ")))
	}
	return a.token.Token, nil
}

// explain turns a refusal into one sentence, and closes the reply.
func (a *container) explain(call azureCall, reply *http.Response) error {
	defer reply.Body.Close()
	var body struct{ Code, Message string }
	_ = xml.NewDecoder(io.LimitReader(reply.Body, 1<<16)).Decode(&body) // the reply to HEAD has none
	status, code := reply.StatusCode, cmp.Or(reply.Header.Get("x-ms-error-code"), body.Code)
	place, path := a.place(), a.prefix+call.name
	var err error
	switch {
	case code == "ContainerNotFound":
		err = fmt.Errorf("%s does not exist: create it, or correct the URL", place)
	case status == http.StatusNotFound && call.name != "" && (code != "" || call.method == http.MethodHead):
		err = fmt.Errorf("%s in %s: %w", path, place, fs.ErrNotExist)
	case code == "BlobAlreadyExists", code == "PathAlreadyExists", code == "ConditionNotMet":
		err = fmt.Errorf("%s in %s: %w", path, place, fs.ErrExist)
	case status == http.StatusForbidden && strings.HasSuffix(code, "Mismatch"):
		err = fmt.Errorf("%s denied the permission to %s %q (%s): `weir setup --print` shows what is needed", place, call.verb, path, code)
	case status == http.StatusUnauthorized, status == http.StatusForbidden:
		err = fmt.Errorf("%s refused the credentials (%s): %s", place, cmp.Or(code, reply.Status), a.refused())
	default:
		message, _, _ := strings.Cut(body.Message, "\n")
		err = fmt.Errorf("cannot %s %q in %s: %s %.300s", call.verb, path, place, cmp.Or(code, reply.Status), message)
	}
	return &azureError{status: status, code: code, error: err}
}

// refused drops the token, if there is one, and says what to do about credentials that were refused.
func (a *container) refused() string {
	const firewall = ", and that the account's firewall admits this machine"
	switch {
	case a.options.AccountKey != "":
		return "check azure.account_key and this machine's clock, that the account allows access by key" + firewall
	case a.options.SASToken != "":
		sas, _ := a.options.sas()
		for _, layout := range []string{time.RFC3339, "2006-01-02T15:04Z", time.DateOnly} {
			if end, err := time.Parse(layout, sas.Get("se")); err == nil && end.Before(time.Now()) {
				return "azure.sas_token expired on " + end.Format(time.RFC3339) + "; start weir again with a new one"
			}
		}
		return "check that azure.sas_token is whole and for this container" + firewall
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.token = azcore.AccessToken{}
	return "check that the identity is of the account's tenant" + firewall
}

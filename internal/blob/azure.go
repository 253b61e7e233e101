package blob

import (
	"context"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"

	"github.com/weirstream/weir/internal/storage"
)

// maxAzureDepth is the 63 parts that a path may have in a hierarchical namespace, less the account and the container.
const maxAzureDepth = 61

// container is a directory in a container of an Azure storage account.
type container struct {
	name, account string
	// authority is the URL's, as it was written.
	authority string
	// prefix is empty, or ends in a slash.
	prefix   string
	endpoint *url.URL
	options  AzureOptions
	// stall is how long a connection may carry no byte before its request fails.
	stall time.Duration

	once   sync.Once
	client *http.Client

	mu    sync.Mutex
	chain *azidentity.DefaultAzureCredential
	token azcore.AccessToken
}

func (a *container) String() string {
	return strings.TrimSuffix("abfss://"+a.authority+"/"+a.prefix, "/")
}

func (a *container) CheckName(name string) error {
	path := a.prefix + name
	if strings.Contains(path+"/", "./") {
		return fmt.Errorf("a name in %.80q ends in a dot, which Azure Data Lake Storage does not allow", path)
	}
	if depth := strings.Count(path, "/") + 1; depth > maxAzureDepth {
		return fmt.Errorf("the path would have %d parts, and the store allows %d", depth, maxAzureDepth)
	}
	return checkLength(path, maxKey)
}

func (a *container) Check(ctx context.Context, write bool) error {
	query := url.Values{"restype": {"container"}, "comp": {"list"}, "prefix": {a.prefix}, "maxresults": {"1"}}
	if _, err := a.do(ctx, azureCall{verb: "list", method: http.MethodGet, query: query}, &azureListing{}); err != nil || !write {
		return err
	}
	// Committing a block that does not exist needs the permission to write, and writes nothing.
	const probe = "_weir/check"
	err := a.commit(ctx, probe, []string{blockID("none", 0)})
	if status, _ := refusalOf(err); status != http.StatusBadRequest && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return a.Delete(ctx, probe)
}

// azureListing is one page of a listing.
type azureListing struct {
	XMLName     xml.Name     `xml:"EnumerationResults"`
	Blobs       []azureEntry `xml:"Blobs>Blob"`
	Directories []azureEntry `xml:"Blobs>BlobPrefix"`
	NextMarker  string
}

type azureEntry struct {
	Name struct {
		Text    string `xml:",chardata"`
		Encoded bool   `xml:",attr"`
	}
	Size         int64  `xml:"Properties>Content-Length"`
	Modified     string `xml:"Properties>Last-Modified"`
	ResourceType string `xml:"Properties>ResourceType"`
	IsFolder     string `xml:"Metadata>hdi_isfolder"`
}

// object tells a directory by its marks: a hierarchical namespace lists each one as an empty blob.
func (e azureEntry) object(prefix string) Object {
	name := e.Name.Text
	if plain, err := url.PathUnescape(name); e.Name.Encoded && err == nil {
		name = plain
	}
	if strings.HasSuffix(name, "/") || e.ResourceType == "directory" || strings.EqualFold(e.IsFolder, "true") {
		return Object{Name: strings.TrimSuffix(strings.TrimPrefix(name, prefix), "/"), Dir: true}
	}
	modified, _ := http.ParseTime(e.Modified) // zero stands for unknown
	return Object{Name: strings.TrimPrefix(name, prefix), Size: e.Size, Modified: modified}
}

func (a *container) List(ctx context.Context, dir string, deep bool) ([]Object, error) {
	query := url.Values{"restype": {"container"}, "comp": {"list"}, "include": {"metadata"}, "prefix": {a.prefix}}
	if dir != "" {
		query.Set("prefix", a.prefix+dir+"/")
	}
	if !deep {
		query.Set("delimiter", "/")
	}
	var objects []Object
	for {
		var page azureListing
		if _, err := a.do(ctx, azureCall{verb: "list", method: http.MethodGet, query: query}, &page); err != nil {
			return nil, err
		}
		for _, entry := range slices.Concat(page.Blobs, page.Directories) {
			if object := entry.object(a.prefix); !object.Dir || !deep && object.Name != dir {
				objects = append(objects, object)
			}
		}
		if page.NextMarker == "" { // an empty page need not be the last
			slices.SortFunc(objects, byName)
			return slices.Compact(objects), nil
		}
		query.Set("marker", page.NextMarker)
	}
}

func (a *container) ListAfter(ctx context.Context, dir, after string) ([]Object, error) {
	objects, err := a.List(ctx, dir, false)
	return above(objects, after), err
}

func (a *container) Stat(ctx context.Context, name string) (Object, error) {
	header, err := a.do(ctx, azureCall{verb: "read", method: http.MethodHead, name: name}, nil)
	if err != nil {
		return Object{}, err
	}
	entry := azureEntry{Modified: header.Get("Last-Modified"), ResourceType: header.Get("x-ms-resource-type"), IsFolder: header.Get("x-ms-meta-hdi_isfolder")}
	entry.Name.Text = name
	if entry.Size, err = strconv.ParseInt(header.Get("Content-Length"), 10, 64); err != nil {
		return Object{}, fmt.Errorf("%s gave no size for %s", a.place(), a.prefix+name)
	}
	object := entry.object("")
	object.Tag = header.Get("ETag")
	return object, nil
}

func (a *container) Read(ctx context.Context, name string, offset, length int64) (io.ReadCloser, error) {
	call := azureCall{verb: "read", method: http.MethodGet, name: name}
	switch {
	case length == 0:
		return http.NoBody, nil
	case length != ToEnd:
		call.header = map[string]string{"x-ms-range": fmt.Sprintf("bytes=%d-%d", offset, offset+length-1)}
	case offset > 0:
		call.header = map[string]string{"x-ms-range": fmt.Sprintf("bytes=%d-", offset)}
	}
	reply, err := a.send(ctx, call)
	if status, _ := refusalOf(err); status == http.StatusRequestedRangeNotSatisfiable {
		return http.NoBody, nil
	} else if err != nil {
		return nil, err
	}
	return &storage.Reader{ReadCloser: reply.Body}, nil
}

func (a *container) PutIfAbsent(ctx context.Context, name string, data []byte) error {
	return a.put(ctx, name, data, map[string]string{"x-ms-blob-type": "BlockBlob", "If-None-Match": "*"})
}

func (a *container) Put(ctx context.Context, name string, data []byte) error {
	return a.put(ctx, name, data, map[string]string{"x-ms-blob-type": "BlockBlob"})
}

func (a *container) put(ctx context.Context, name string, data []byte, header map[string]string) error {
	_, err := a.do(ctx, azureCall{verb: "write", method: http.MethodPut, name: name, header: header, body: data}, nil)
	return err
}

func (a *container) Delete(ctx context.Context, name string) error {
	if _, err := a.do(ctx, azureCall{verb: "delete", method: http.MethodDelete, name: name}, nil); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

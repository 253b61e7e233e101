package blob

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/weirstream/weir/internal/storage"
)

const maxKey = 1024

// bucket is a prefix of an S3 bucket.
type bucket struct {
	name string
	// prefix is empty, or ends in a slash.
	prefix  string
	options S3Options
	// stall is how long a connection may carry no byte before its request fails.
	stall time.Duration

	mu        sync.Mutex
	client    *s3.Client
	transport *http.Transport
}

func openS3(location string, options S3Options) (Store, error) {
	name, prefix, _ := strings.Cut(location, "/")
	if strings.Contains(location, "@") && strings.Contains(name, ":") {
		return nil, errors.New("an s3:// URL takes no credentials; give them as s3.access_key_id and s3.secret_access_key")
	}
	if !regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]*$`).MatchString(name) {
		return nil, errors.New("an S3 URL is s3://BUCKET/PREFIX, and a bucket's name has only letters, digits, dots and hyphens; a server's address goes in s3.endpoint")
	}
	if prefix = strings.Trim(prefix, "/"); prefix != "" {
		if !fs.ValidPath(prefix) || prefix == "." {
			return nil, fmt.Errorf("the prefix %q has an empty part, a . or a .., which S3 does not resolve", prefix)
		}
		prefix += "/"
	}
	return &bucket{name: name, prefix: prefix, options: options, stall: 10 * time.Second}, nil
}

func (b *bucket) String() string { return strings.TrimSuffix("s3://"+b.name+"/"+b.prefix, "/") }

func (b *bucket) key(name string) *string { return aws.String(b.prefix + name) }

func (b *bucket) CheckName(name string) error { return checkLength(b.prefix+name, maxKey) }

func (b *bucket) Check(ctx context.Context, write bool) error {
	client, err := b.connect(ctx)
	if err != nil {
		return err
	}
	_, err = client.ListObjectsV2(ctx, &s3.ListObjectsV2Input{Bucket: &b.name, Prefix: &b.prefix, MaxKeys: aws.Int32(1)})
	if err != nil || !write {
		return b.explain("list", "", err)
	}
	// A part of an upload that does not exist needs the permission to write, and writes nothing.
	const probe = "_weir/check"
	_, err = client.UploadPart(ctx, &s3.UploadPartInput{
		Bucket: &b.name, Key: b.key(probe), UploadId: aws.String("none"), PartNumber: aws.Int32(1), Body: bytes.NewReader(nil),
	})
	if statusOf(err) == http.StatusForbidden {
		return b.explain("write", "", err)
	}
	_, err = b.uploads(ctx, client, probe)
	return err
}

func (b *bucket) List(ctx context.Context, dir string, deep bool) ([]Object, error) {
	return b.list(ctx, dir, "", deep)
}

func (b *bucket) ListAfter(ctx context.Context, dir, after string) ([]Object, error) {
	objects, err := b.list(ctx, dir, after, false)
	return above(objects, after), err // the keys in a directory sort above the directory's name
}

func (b *bucket) list(ctx context.Context, dir, after string, deep bool) ([]Object, error) {
	client, err := b.connect(ctx)
	if err != nil {
		return nil, err
	}
	input := &s3.ListObjectsV2Input{Bucket: &b.name, Prefix: &b.prefix}
	if dir != "" {
		input.Prefix = b.key(dir + "/")
	}
	if after != "" {
		input.StartAfter = b.key(after)
	}
	if !deep {
		input.Delimiter = aws.String("/")
	}
	var objects []Object
	for pages := s3.NewListObjectsV2Paginator(client, input); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, b.explain("list", dir, err)
		}
		// The SDK takes either of these for the last page, and a file that a listing lacks counts as gone.
		if page.Name == nil && page.IsTruncated == nil || aws.ToBool(page.IsTruncated) && aws.ToString(page.NextContinuationToken) == "" {
			return nil, fmt.Errorf("%s cut the listing of %q short: check that the server, and any proxy before it, supports ListObjectsV2", b.place(client), *input.Prefix)
		}
		for _, o := range page.Contents {
			// Consoles show a folder by an empty object whose key ends in a slash.
			if key := aws.ToString(o.Key); !strings.HasSuffix(key, "/") {
				objects = append(objects, Object{Name: strings.TrimPrefix(key, b.prefix), Size: aws.ToInt64(o.Size), Modified: aws.ToTime(o.LastModified)})
			}
		}
		for _, p := range page.CommonPrefixes {
			objects = append(objects, Object{Name: strings.TrimSuffix(strings.TrimPrefix(aws.ToString(p.Prefix), b.prefix), "/"), Dir: true})
		}
	}
	slices.SortFunc(objects, byName)
	return objects, nil
}

func (b *bucket) Stat(ctx context.Context, name string) (Object, error) {
	client, err := b.connect(ctx)
	if err != nil {
		return Object{}, err
	}
	head, err := client.HeadObject(ctx, &s3.HeadObjectInput{Bucket: &b.name, Key: b.key(name)})
	if err != nil {
		return Object{}, b.explain("read", name, err)
	}
	return Object{Name: name, Size: aws.ToInt64(head.ContentLength), Modified: aws.ToTime(head.LastModified), Tag: aws.ToString(head.ETag)}, nil
}

func (b *bucket) Read(ctx context.Context, name string, offset, length int64) (io.ReadCloser, error) {
	client, err := b.connect(ctx)
	if err != nil {
		return nil, err
	}
	input := &s3.GetObjectInput{Bucket: &b.name, Key: b.key(name)}
	switch {
	case length == 0:
		return http.NoBody, nil
	case length != ToEnd:
		input.Range = aws.String(fmt.Sprintf("bytes=%d-%d", offset, offset+length-1))
	case offset > 0:
		input.Range = aws.String(fmt.Sprintf("bytes=%d-", offset))
	}
	object, err := client.GetObject(ctx, input)
	if statusOf(err) == http.StatusRequestedRangeNotSatisfiable {
		return http.NoBody, nil
	} else if err != nil {
		return nil, b.explain("read", name, err)
	}
	return &storage.Reader{ReadCloser: object.Body}, nil
}

func (b *bucket) PutIfAbsent(ctx context.Context, name string, data []byte) error {
	return b.put(ctx, name, data, aws.String("*"))
}

func (b *bucket) Put(ctx context.Context, name string, data []byte) error {
	return b.put(ctx, name, data, nil)
}

func (b *bucket) put(ctx context.Context, name string, data []byte, ifNoneMatch *string) error {
	client, err := b.connect(ctx)
	if err != nil {
		return err
	}
	_, err = client.PutObject(ctx, &s3.PutObjectInput{Bucket: &b.name, Key: b.key(name), Body: bytes.NewReader(data), IfNoneMatch: ifNoneMatch})
	return b.explain("write", name, err)
}

func (b *bucket) Delete(ctx context.Context, name string) error {
	client, err := b.connect(ctx)
	if err != nil {
		return err
	}
	_, err = client.DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: &b.name, Key: b.key(name)})
	if codeOf(err) == "NoSuchKey" {
		return nil
	}
	return b.explain("delete", name, err)
}

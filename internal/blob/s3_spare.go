package blob

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io/fs"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/weirstream/weir/internal/sleep"
)

// MinIO takes an upload apart as it completes it, and may lose it altogether if the
// client goes away. A crash while publishing would then destroy a committed file. So on any server but
// AWS's each part is also kept as an object of its own, a spare, until the file is published.

// spareEnding has the characters that follow a draft's trace in the name of a spare.
const spareEnding = ".0123456789"

// settleTime is how long a completion that is still under way is given, before its upload is taken for damaged.
const settleTime = time.Second

func (d Draft) spare(part int32) string { return d.Trace() + "." + strconv.Itoa(int(part)) }

func needsSpares(client *s3.Client) bool {
	endpoint := client.Options().BaseEndpoint
	if endpoint == nil {
		return false
	}
	u, err := url.Parse(*endpoint)
	return err != nil || !strings.HasSuffix(u.Hostname(), ".amazonaws.com")
}

// mend publishes a draft from its spares, after its upload was found broken or gone. If the file is
// there, or the spares were dropped because it once was, it returns that finding unchanged.
func (b *bucket) mend(ctx context.Context, client *s3.Client, draft Draft, size int64, finding error) error {
	for _, wait := range [...]time.Duration{0, settleTime} {
		if !sleep.For(ctx, wait) {
			return ctx.Err()
		}
		if _, err := b.Stat(ctx, draft.Name); !errors.Is(err, fs.ErrNotExist) {
			return cmp.Or(err, finding)
		}
		if _, err := b.Stat(ctx, draft.spare(1)); errors.Is(err, fs.ErrNotExist) {
			return finding
		} else if err != nil {
			return err
		}
	}
	// The upload is made before the spares are read, so that a Discard takes the one or the other from under it.
	fresh, err := client.CreateMultipartUpload(ctx, &s3.CreateMultipartUploadInput{Bucket: &b.name, Key: b.key(draft.Name)})
	if err != nil {
		return b.explain("write", draft.Name, err)
	}
	if err = b.refill(ctx, client, draft, *fresh.UploadId, size); err == nil {
		err = b.complete(ctx, client, draft.Name, *fresh.UploadId, size)
	}
	if err == nil {
		return nil
	}
	_, _ = client.AbortMultipartUpload(ctx, &s3.AbortMultipartUploadInput{Bucket: &b.name, Key: b.key(draft.Name), UploadId: fresh.UploadId})
	// Only the text is kept: none of this says what became of the file, which the next try finds out.
	return errors.New("cannot publish " + draft.Name + " from its spare parts: " + err.Error())
}

// refill uploads a draft's parts again, from their spares.
func (b *bucket) refill(ctx context.Context, client *s3.Client, draft Draft, id string, size int64) error {
	for part := int32(1); int64(part-1)*partSize < size; part++ {
		data, err := ReadAll(ctx, b, draft.spare(part), 0, ToEnd)
		if err != nil {
			return err
		}
		_, err = client.UploadPart(ctx, &s3.UploadPartInput{
			Bucket: &b.name, Key: b.key(draft.Name), UploadId: &id, PartNumber: &part, Body: bytes.NewReader(data),
		})
		if err != nil {
			return b.explainUpload(draft.Name, err)
		}
	}
	return nil
}

func (b *bucket) dropSpares(ctx context.Context, client *s3.Client, draft Draft) error {
	input := &s3.ListObjectsV2Input{Bucket: &b.name, Prefix: b.key(draft.Trace() + ".")}
	for pages := s3.NewListObjectsV2Paginator(client, input); needsSpares(client) && pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return b.explain("list", draft.Area, err)
		}
		for _, o := range page.Contents {
			if err := b.Delete(ctx, strings.TrimPrefix(aws.ToString(o.Key), b.prefix)); err != nil {
				return err
			}
		}
	}
	return nil
}

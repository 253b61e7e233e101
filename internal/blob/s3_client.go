package blob

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/ratelimit"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/smithy-go"
	"github.com/aws/smithy-go/logging"

	"github.com/weirstream/weir/internal/awsconfig"
	"github.com/weirstream/weir/internal/storage"
)

const credentialsTimeout = 10 * time.Second

// connect returns the client. The SDK reads its files and looks for credentials here and no
// sooner, and looks again on each call until it has found some.
func (b *bucket) connect(ctx context.Context) (*s3.Client, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.client != nil {
		return b.client, nil
	}
	load := []func(*config.LoadOptions) error{
		config.WithRegion(b.options.Region), config.WithDefaultRegion("us-east-1"), config.WithLogger(logging.Nop{}),
	}
	if o := b.options; o.AccessKeyID != "" {
		load = append(load, config.WithCredentialsProvider(
			credentials.NewStaticCredentialsProvider(string(o.AccessKeyID), string(o.SecretAccessKey), string(o.SessionToken))))
	}
	settings, err := config.LoadDefaultConfig(ctx, load...)
	if err != nil {
		return nil, fmt.Errorf("cannot read the AWS settings for %s: %w", b.place(nil), storage.Failure(err))
	}
	brief, cancel := context.WithTimeout(ctx, credentialsTimeout)
	defer cancel()
	if _, err := settings.Credentials.Retrieve(brief); err != nil {
		return nil, cmp.Or(ctx.Err(), b.noCredentials(err))
	}
	b.client = s3.NewFromConfig(settings, b.tune)
	return b.client, nil
}

func (b *bucket) noCredentials(err error) error {
	const advice = "set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or s3.access_key_id and s3.secret_access_key, or give the process an AWS role"
	if strings.Contains(err.Error(), "IMDS") { // the chain's last resort says nothing of the cause
		return fmt.Errorf("no credentials for %s: %s", b.place(nil), advice)
	}
	return fmt.Errorf("no credentials for %s: %s (%w)", b.place(nil), advice, storage.Failure(err))
}

func (b *bucket) tune(o *s3.Options) {
	if b.options.Endpoint != "" {
		o.BaseEndpoint = &b.options.Endpoint
	}
	if o.BaseEndpoint != nil {
		o.UsePathStyle = true
		// Many other servers refuse the checksum trailers that AWS takes.
		o.RequestChecksumCalculation = aws.RequestChecksumCalculationWhenRequired
	}
	o.ResponseChecksumValidation = aws.ResponseChecksumValidationWhenRequired
	o.Retryer = retry.NewStandard(func(r *retry.StandardOptions) {
		r.RateLimiter = ratelimit.None
		r.Backoff = retry.BackoffDelayerFunc(func(attempt int, _ error) (time.Duration, error) {
			return time.Duration(attempt) * 50 * time.Millisecond, nil
		})
		r.Retryables = append([]retry.IsErrorRetryable{retry.IsErrorRetryableFunc(retryable)}, r.Retryables...)
	})

	base, ok := o.HTTPClient.(*awshttp.BuildableClient) // it holds AWS_CA_BUNDLE
	if !ok {
		base = awshttp.NewBuildableClient()
	}
	b.transport = base.GetTransport()
	b.transport.MaxIdleConnsPerHost = 32
	b.transport.IdleConnTimeout = b.stall / 2
	b.transport.DisableCompression = true
	b.transport.DialContext = dialWatched(b.stall)
	o.HTTPClient = &http.Client{
		Transport:     b.transport,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

// retryable overrules the SDK: a timeout is reported at once, and a race of conditional writes is run again.
func retryable(err error) aws.Ternary {
	if network, ok := errors.AsType[*net.OpError](err); ok && network.Timeout() {
		return aws.FalseTernary
	}
	if codeOf(err) == "ConditionalRequestConflict" {
		return aws.TrueTernary
	}
	return aws.UnknownTernary
}

func (b *bucket) Close() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.transport != nil {
		b.transport.CloseIdleConnections()
	}
}

func codeOf(err error) string {
	if api, ok := errors.AsType[smithy.APIError](err); ok {
		return api.ErrorCode()
	}
	return ""
}

func statusOf(err error) int {
	if response, ok := errors.AsType[*awshttp.ResponseError](err); ok {
		return response.HTTPStatusCode()
	}
	return 0
}

// place names the bucket and the endpoint, as the client has it if there is one.
func (b *bucket) place(client *s3.Client) string {
	endpoint := b.options.Endpoint
	if endpoint == "" && client != nil {
		o := client.Options()
		endpoint = cmp.Or(aws.ToString(o.BaseEndpoint), "AWS S3 in "+o.Region)
	}
	return fmt.Sprintf("bucket %q at %s", b.name, cmp.Or(endpoint, "AWS S3"))
}

// explain turns an error of the SDK into one sentence. It is called only after connect has succeeded.
func (b *bucket) explain(verb, name string, err error) error {
	if err == nil || errors.Is(err, context.Canceled) {
		return err
	}
	place, key, code := b.place(b.client), b.prefix+name, codeOf(err)
	switch code {
	case "NoSuchBucket":
		return fmt.Errorf("%s does not exist: create it, or correct the URL", place)
	case "NoSuchKey", "NotFound":
		return fmt.Errorf("%s in %s: %w", key, place, fs.ErrNotExist)
	case "PreconditionFailed":
		return fmt.Errorf("%s in %s: %w", key, place, fs.ErrExist)
	case "NoSuchUpload":
		return fmt.Errorf("%w: %s no longer has the upload of %s", ErrLost, place, key)
	case "InvalidAccessKeyId", "SignatureDoesNotMatch", "InvalidToken", "InvalidTokenId", "ExpiredToken":
		return fmt.Errorf("%s refused the credentials (%s): check the access key and its secret, and that they have not expired", place, code)
	case "AccessDenied", "Forbidden":
		return fmt.Errorf("%s denied the permission to %s %q: `weir setup --print` shows the policy that is needed", place, verb, key)
	case "PermanentRedirect", "MovedPermanently", "AuthorizationHeaderMalformed":
		region := "the bucket's region"
		if response, ok := errors.AsType[*awshttp.ResponseError](err); ok {
			region = cmp.Or(response.Response.Header.Get("X-Amz-Bucket-Region"), region)
		}
		return fmt.Errorf("%s is in another region: set s3.region to %s", place, region)
	}
	if api, ok := errors.AsType[smithy.APIError](err); ok {
		return fmt.Errorf("cannot %s %q in %s: %s: %s", verb, key, place, code, api.ErrorMessage())
	}
	if request, ok := errors.AsType[*url.Error](err); ok {
		return fmt.Errorf("cannot reach %s (%w): check the network, s3.endpoint and s3.region", place, storage.Failure(request.Err))
	}
	return fmt.Errorf("cannot %s %q in %s: %w", verb, key, place, storage.Failure(err))
}

func (b *bucket) Policy(write bool) string {
	partition := "aws"
	if strings.HasPrefix(b.options.Region, "cn-") {
		partition = "aws-cn"
	} else if strings.HasPrefix(b.options.Region, "us-gov-") {
		partition = "aws-us-gov"
	}
	arn := "arn:" + partition + ":s3:::" + b.name
	literal := strings.NewReplacer("*", "${*}", "?", "${?}", "$", "${$}").Replace(b.prefix)
	// ListBucket has no condition on the prefix: with one, S3 answers 403 for a key that is missing.
	whole := awsconfig.Grant{Action: []string{"s3:ListBucket"}, Resource: arn}
	keys := awsconfig.Grant{Action: []string{"s3:GetObject"}, Resource: arn + "/" + literal + "*"}
	if write {
		whole.Action = append(whole.Action, "s3:ListBucketMultipartUploads")
		keys.Action = append(keys.Action, "s3:PutObject", "s3:DeleteObject", "s3:AbortMultipartUpload", "s3:ListMultipartUploadParts")
	}
	return awsconfig.Policy(whole, keys)
}

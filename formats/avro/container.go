package avro

import (
	"bufio"
	"bytes"
	"compress/bzip2"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"

	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/zstd"

	"github.com/weirstream/weir/formats"
	"github.com/weirstream/weir/internal/storage"
)

// maxBlockBytes bounds a block of a file, before and after decompression. It leaves room for the largest record.
const maxBlockBytes = formats.MaxRecordBytes + 1<<20

var errLargeBlock = fmt.Errorf("a block is larger than the limit of %d MiB", maxBlockBytes>>20)

// container reads the header and the blocks of a file. goavro's reader is not used here, because
// it allocates whatever a file claims and decompresses without a limit.
type container struct {
	stored        *storage.Reader
	in            *bufio.Reader
	schema        *document
	codec         string
	sync          [syncSize]byte
	packed, block bytes.Buffer
	inflater      io.ReadCloser
	zstd          *zstd.Decoder
}

func openContainer(file formats.File) (*container, error) {
	content, err := storage.Open(file)
	if err != nil {
		return nil, err
	}
	c := &container{stored: content, in: bufio.NewReaderSize(content, 64<<10)}
	if err := c.readHeader(); err != nil {
		_ = c.Close()
		return nil, c.blame(err)
	}
	return c, nil
}

func (c *container) Close() error {
	if c.zstd != nil {
		c.zstd.Close()
	}
	return c.stored.Close()
}

func (c *container) blame(err error) error {
	if c.stored.Err != nil {
		return c.stored.Err
	} else if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return fmt.Errorf("%w: the Avro file is cut short", formats.ErrBrokenFile)
	}
	return fmt.Errorf("%w: %w", formats.ErrBrokenFile, err)
}

// counted reads a length and that many bytes into packed, which grows only as the bytes arrive.
func (c *container) counted(limit int64, tooLarge error) ([]byte, error) {
	size, err := binary.ReadVarint(c.in)
	if err != nil {
		return nil, err
	} else if size < 0 || size > limit {
		return nil, tooLarge
	}
	c.packed.Reset()
	_, err = io.CopyN(&c.packed, c.in, size)
	return c.packed.Bytes(), err
}

func (c *container) readHeader() error {
	if magic, _ := c.in.Peek(4); string(magic) != "Obj\x01" {
		return errors.New("not an Avro container file: it does not start with Obj")
	}
	_, _ = c.in.Discard(4)
	metadata, err := c.readMetadata()
	if err != nil {
		return err
	}
	switch c.codec = metadata["avro.codec"]; c.codec {
	case "", "null", "deflate", "snappy", "zstandard", "bzip2":
	default:
		return fmt.Errorf("the Avro file is compressed with %.40q; weir reads deflate, snappy, zstandard and bzip2", c.codec)
	}
	if c.schema, err = parse(metadata["avro.schema"]); err != nil {
		return fmt.Errorf("the file's header: %w", err)
	}
	_, err = io.ReadFull(c.in, c.sync[:])
	return err
}

func (c *container) readMetadata() (map[string]string, error) {
	metadata, room := map[string]string{}, int64(maxSchemaBytes)
	tooLarge := fmt.Errorf("the Avro file's header is larger than the limit of %d MiB", maxSchemaBytes>>20)
	for {
		count, err := binary.ReadVarint(c.in)
		if err == nil && count < 0 {
			count = -count
			_, err = binary.ReadVarint(c.in)
		}
		if err != nil || count == 0 {
			return metadata, err
		}
		for range count {
			var pair [2]string
			for i := range pair {
				text, err := c.counted(room, tooLarge)
				if err != nil {
					return nil, err
				}
				pair[i], room = string(text), room-int64(len(text))-64
			}
			metadata[pair[0]] = pair[1]
		}
	}
}

// next returns a block's records, good until the next call, and their number. After the last it returns io.EOF.
func (c *container) next() (block []byte, count int64, err error) {
	if _, err := c.in.Peek(1); err != nil {
		return nil, 0, err
	}
	if count, err = binary.ReadVarint(c.in); err == nil {
		block, err = c.counted(maxBlockBytes, errLargeBlock)
	}
	var marker [syncSize]byte
	if err == nil {
		_, err = io.ReadFull(c.in, marker[:])
	}
	if err == nil && marker != c.sync {
		err = errors.New("a block of the Avro file does not end in its sync marker")
	}
	if err == nil {
		block, err = c.decompress(block)
	}
	if err == nil && (count < 0 || count > max(int64(len(block)), maxEmptyItems)) {
		err = fmt.Errorf("a block of %d bytes claims %d records", len(block), count)
	}
	if err != nil {
		return nil, 0, c.blame(err)
	}
	return block, count, nil
}

func (c *container) decompress(packed []byte) ([]byte, error) {
	switch c.codec {
	case "snappy":
		return c.unsnap(packed)
	case "deflate", "zstandard", "bzip2":
	default:
		return packed, nil
	}
	// A block that outgrows the usual size is measured before it is kept, so that a bomb takes no memory.
	const usual = 4 << 20
	c.block.Reset()
	size, err := c.expand(&c.block, packed, usual)
	if err != nil || size <= usual {
		return c.block.Bytes(), err
	}
	if size, err = c.expand(io.Discard, packed, maxBlockBytes); err != nil {
		return nil, err
	} else if size > maxBlockBytes {
		return nil, errLargeBlock
	}
	c.block.Reset()
	c.block.Grow(int(size) + bytes.MinRead)
	_, err = c.expand(&c.block, packed, size)
	return c.block.Bytes(), err
}

// expand decompresses until the end, or one byte past the limit.
func (c *container) expand(dst io.Writer, packed []byte, limit int64) (size int64, err error) {
	var in io.Reader = bytes.NewReader(packed)
	switch c.codec {
	case "deflate":
		if c.inflater == nil {
			c.inflater = flate.NewReader(in)
		}
		in, err = c.inflater, c.inflater.(flate.Resetter).Reset(in, nil)
	case "bzip2":
		in = bzip2.NewReader(in)
	default:
		if c.zstd == nil {
			if c.zstd, err = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxBlockBytes)); err != nil {
				return 0, err
			}
		}
		in, err = c.zstd, c.zstd.Reset(in)
	}
	if err == nil {
		size, err = io.Copy(dst, io.LimitReader(in, limit+1))
	}
	if err != nil {
		return 0, fmt.Errorf("a block is not valid %s: %s", c.codec, err.Error())
	}
	return size, nil
}

func (c *container) unsnap(packed []byte) ([]byte, error) {
	damaged, end := errors.New("a block is not valid snappy, or its checksum does not match"), len(packed)-crc32.Size
	size, err := snappy.DecodedLen(packed)
	switch {
	case err == nil && size > maxBlockBytes:
		return nil, errLargeBlock
	case err != nil || end < 1 || size/32 > end: // snappy shrinks nothing that far
		return nil, damaged
	}
	c.block.Reset()
	c.block.Grow(size)
	block, err := snappy.Decode(c.block.AvailableBuffer()[:size], packed[:end])
	if err != nil || crc32.ChecksumIEEE(block) != binary.BigEndian.Uint32(packed[end:]) {
		return nil, damaged
	}
	return block, nil
}

// Package batchfile keeps batches as Parquet files in a folder or an S3 bucket.
package batchfile

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"net/url"
	"path/filepath"
	"strings"

	"gocloud.dev/blob"
	"gocloud.dev/blob/fileblob"
	_ "gocloud.dev/blob/s3blob" // s3:// URLs
	"gocloud.dev/gcerrors"
	"golang.org/x/sync/errgroup"
)

// ErrLost means that a file is missing or is not the one that was written.
var ErrLost = errors.New("the batch file is missing or damaged")

// Store is a place for batch files. It is safe for concurrent use.
type Store struct {
	address string
	bucket  *blob.Bucket
}

// FolderURL returns the address of a folder, given its absolute path.
func FolderURL(dir string) string {
	return (&url.URL{Scheme: "file", Path: filepath.ToSlash(dir)}).String()
}

// Open opens file:///FOLDER or s3://BUCKET?endpoint=URL. Credentials for S3 come
// from where the AWS tools keep them.
func Open(ctx context.Context, address string) (*Store, error) {
	u, err := url.Parse(address)
	if err != nil {
		return nil, fmt.Errorf("batch store: %w", err)
	}
	var bucket *blob.Bucket
	if u.Scheme == "file" {
		// Without NoTempDir, a write would be renamed across mounts.
		bucket, err = fileblob.OpenBucket(filepath.FromSlash(u.Path),
			&fileblob.Options{CreateDir: true, NoTempDir: true, Metadata: fileblob.MetadataDontWrite})
	} else {
		bucket, err = blob.OpenBucket(ctx, withS3Defaults(*u))
	}
	if err != nil {
		return nil, fmt.Errorf("batch store %s: %w", address, err)
	}
	return &Store{address: address, bucket: bucket}, nil
}

// withS3Defaults lets a URL be written as people write them: the path is a
// prefix, and a store with its own endpoint needs no region or bucket host names.
func withS3Defaults(u url.URL) string {
	query := u.Query()
	set := func(key, value string) {
		if !query.Has(key) {
			query.Set(key, value)
		}
	}
	// Get checks each file itself, and not every store knows the SDK's checksums.
	set("request_checksum_calculation", "when_required")
	set("response_checksum_validation", "when_required")
	if query.Has("endpoint") {
		set("use_path_style", "true")
		set("region", "us-east-1")
	}
	if prefix := strings.Trim(u.Path, "/"); prefix != "" {
		set("prefix", prefix+"/")
	}
	u.Path, u.RawQuery = "", query.Encode()
	return u.String()
}

// Close releases the store. The files stay.
func (s *Store) Close() error { return s.bucket.Close() }

// Sum is the checksum that Get expects.
func Sum(data []byte) uint32 { return crc32.ChecksumIEEE(data) }

// Put writes a file, which appears whole or not at all.
func (s *Store) Put(ctx context.Context, name string, data []byte) error {
	options := &blob.WriterOptions{ContentType: "application/vnd.apache.parquet"}
	return s.wrap(s.bucket.Upload(ctx, name, bytes.NewReader(data), options))
}

// Get reads a file, and returns ErrLost unless it has the checksum.
func (s *Store) Get(ctx context.Context, name string, sum uint32) ([]byte, error) {
	data, err := s.bucket.ReadAll(ctx, name)
	if gcerrors.Code(err) == gcerrors.NotFound || err == nil && Sum(data) != sum {
		return nil, fmt.Errorf("%w: %s in %s", ErrLost, name, s.address)
	}
	return data, s.wrap(err)
}

// Remove deletes the files whose names begin with the prefix.
func (s *Store) Remove(ctx context.Context, prefix string) error {
	// The list is finished first: a folder's is upset by files that vanish under it.
	var names []string
	for files := s.bucket.List(&blob.ListOptions{Prefix: prefix}); ; {
		file, err := files.Next(ctx)
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return s.wrap(err)
		}
		names = append(names, file.Key)
	}
	removals, ctx := errgroup.WithContext(ctx)
	removals.SetLimit(16)
	for _, name := range names {
		removals.Go(func() error { return s.bucket.Delete(ctx, name) })
	}
	return s.wrap(removals.Wait())
}

func (s *Store) wrap(err error) error {
	if err != nil {
		return fmt.Errorf("batch store %s: %w", s.address, err)
	}
	return nil
}

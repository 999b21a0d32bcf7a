package yamldoc

import (
	"bytes"
	"errors"
	"io"
	"regexp"
	"strings"
	"unsafe"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	bom = "\ufeff"
	// undecodable replaces bytes that are not text. It is a noncharacter that
	// YAML lets through, so that such bytes are harmless in a comment and are
	// found in a value.
	undecodable = "\ufdd0"
)

// ErrTooLarge is the error of [Decode] for text past its limit.
var ErrTooLarge = errors.New("the text is larger than the limit")

// Decode reads UTF-8, or UTF-16 with a byte order mark, and gives UTF-8 with
// "\n" after every line, the last one too, as in kubectl: that decides how a
// closing block scalar ends. size is the number of bytes to expect, or 0.
//
// Ordinary text is never copied, so that input near the limit can be refused
// with little more memory than its own size.
func Decode(r io.Reader, size, limit int) (string, error) {
	if size > limit {
		return "", ErrTooLarge
	}
	data, err := readAll(transform.NewReader(r, unicode.BOMOverride(transform.Nop)), size, limit)
	if err != nil {
		return "", err
	}
	data = bytes.TrimSuffix(data, []byte("\x1a")) // DOS's end-of-file mark, which "copy" appends.
	switch {
	case bytes.HasPrefix(data, []byte("\x1f\x8b")), bytes.HasPrefix(data, []byte("PK\x03\x04")):
		return "", errors.New("this is a compressed archive, not YAML or JSON; unpack it, or if it is a chart, give it as the only path")
	case bytes.IndexByte(data, 0) >= 0:
		if tool := Cipher(string(data[:min(len(data), 64)])); tool != "" {
			return "", errors.New(EncryptedFile(tool))
		}
		return "", errors.New("this is not UTF-8 or UTF-16 with a byte order mark, or it mixes encodings: it holds zero bytes; save it as UTF-8")
	}
	if data = unixLines(data); !bytes.HasSuffix(data, []byte("\n")) {
		data = append(data, '\n')
	}
	text := unsafe.String(unsafe.SliceData(data), len(data)) //nolint:gosec // Nothing else holds data.
	// Concatenated files have a byte order mark wherever one of them began.
	return strings.ReplaceAll(strings.TrimLeft(strings.ToValidUTF8(text, undecodable), bom), "\n"+bom, "\n"), nil
}

// DecodeString is [Decode] for text that is in memory already.
func DecodeString(text string) (string, error) {
	// Two bytes of UTF-16 make at most three of UTF-8.
	return Decode(strings.NewReader(text), len(text), 2*len(text))
}

// readAll leaves room for one more byte. A buffer that doubled up to the limit
// would need three times the limit, so a long stream gets all its room at once:
// pages that are never written cost no memory.
func readAll(r io.Reader, size, limit int) ([]byte, error) {
	const long = 16 << 20
	data := make([]byte, 0, size+bytes.MinRead)
	for {
		if len(data) == cap(data) {
			room := 2 * len(data)
			if room > long {
				room = limit + 1
			}
			data = append(make([]byte, 0, room), data...)
		}
		n, err := r.Read(data[len(data):cap(data)])
		switch data = data[:len(data)+n]; {
		case len(data) > limit:
			return nil, ErrTooLarge
		case errors.Is(err, io.EOF) && cap(data) > max(long, 4*len(data)):
			return append(make([]byte, 0, len(data)+1), data...), nil
		case errors.Is(err, io.EOF):
			return data, nil
		case err != nil:
			return nil, err
		}
	}
}

// unixLines turns CRLF, CR and the CRCRLF of a double conversion into LF, in place.
func unixLines(data []byte) []byte {
	first := bytes.IndexByte(data, '\r')
	if first < 0 {
		return data
	}
	out := data[:first]
	for i := first; i < len(data); i++ {
		switch rest := data[i:]; {
		case rest[0] != '\r':
			out = append(out, rest[0])
		case !bytes.HasPrefix(rest, []byte("\r\n")) && !bytes.HasPrefix(rest, []byte("\r\r\n")):
			out = append(out, '\n')
		}
	}
	return out
}

// cipherHeaders are how the encrypted files of other tools begin.
var cipherHeaders = [][2]string{
	{"$ANSIBLE_VAULT;", "Ansible Vault"},
	{"\x00GITCRYPT", "git-crypt"},
	{"-----BEGIN AGE ENCRYPTED FILE-----", "age"},
	{"age-encryption.org/v1", "age"},
	{"-----BEGIN PGP MESSAGE-----", "PGP"},
	{"ENC[PKCS7,", "eyaml"},
	{"EJ[1:", "ejson"},
}

// sopsValue is an encrypted value, which is the same in each format of SOPS.
var sopsValue = regexp.MustCompile(`ENC\[AES256_GCM,data:[^,\s]*,iv:[^,\s]+,tag:`)

// Cipher names the tool with which text, or a value within it, is encrypted. It
// gives "" for any other text.
func Cipher(text string) string {
	for _, header := range cipherHeaders {
		if strings.HasPrefix(text, header[0]) {
			return header[1]
		}
	}
	if at := strings.Index(text, "ENC[AES256_GCM,"); at >= 0 && sopsValue.MatchString(text[at:]) {
		return "SOPS"
	}
	return ""
}

// EncryptedFile says what to do about a file that tool has encrypted.
func EncryptedFile(tool string) string {
	return "this file is encrypted with " + tool + "; decrypt it first"
}

package yamldoc

import (
	"bytes"
	"encoding/binary"
	"errors"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

const (
	bom = "\ufeff"
	// undecodable replaces bytes that are not text. It is a noncharacter that
	// YAML lets through, so that such bytes are harmless in a comment and are
	// found in a value.
	undecodable = "\ufdd0"
)

// Decode turns a file's bytes into UTF-8 with "\n" after every line, the last
// one too, as in kubectl: that decides how a closing block scalar ends.
func Decode(data []byte) (string, error) {
	data, err := toUTF8(data)
	if err != nil {
		return "", err
	}
	data = bytes.TrimSuffix(data, []byte("\x1a")) // DOS's end-of-file mark, which "copy" appends.
	switch {
	case bytes.HasPrefix(data, []byte("\x1f\x8b")), bytes.HasPrefix(data, []byte("PK\x03\x04")):
		return "", errors.New("this is a compressed archive, not YAML or JSON; unpack it, or if it is a chart, render it with helm template")
	case bytes.HasPrefix(data, []byte("\x00GITCRYPT")):
		return "", errors.New("this file is encrypted with git-crypt; run git-crypt unlock")
	case bytes.IndexByte(data, 0) >= 0:
		return "", errors.New("this is not a text file, or it mixes encodings: it holds zero bytes; save it as UTF-8")
	}
	text := string(data)
	if !utf8.ValidString(text) {
		text = strings.ToValidUTF8(text, undecodable)
	}
	if strings.Contains(text, "\r") {
		text = strings.NewReplacer("\r\r\n", "\n", "\r\n", "\n", "\r", "\n").Replace(text)
	}
	// Concatenated files have a byte order mark wherever one of them began.
	text = strings.TrimLeft(text, bom)
	if strings.Contains(text, bom) {
		text = strings.ReplaceAll(text, "\n"+bom, "\n")
	}
	if !strings.HasSuffix(text, "\n") {
		text += "\n"
	}
	return text, nil
}

// toUTF8 tells UTF-16 and UTF-32 by their byte order mark or, as the YAML
// specification does, by the zero bytes of a first character in ASCII.
func toUTF8(data []byte) ([]byte, error) {
	for _, width := range []int{4, 2} {
		for _, order := range []binary.ByteOrder{binary.LittleEndian, binary.BigEndian} {
			if len(data) < width {
				continue
			}
			first := unit(data, width, order)
			if first == 0xfeff || first > 0 && first < utf8.RuneSelf && !bytes.HasPrefix(data, []byte("\x00GIT")) {
				return transcode(data, width, order)
			}
		}
	}
	return data, nil
}

func unit(data []byte, width int, order binary.ByteOrder) rune {
	if width == 2 {
		return rune(order.Uint16(data))
	}
	return rune(order.Uint32(data)) //nolint:gosec // What overflows is no valid rune either way.
}

func transcode(data []byte, width int, order binary.ByteOrder) ([]byte, error) {
	if len(data)%width != 0 {
		return nil, errors.New("this file starts as UTF-16 or UTF-32, but is cut short or mixes encodings; save it as UTF-8")
	}
	text := make([]byte, 0, len(data)/width)
	for ; len(data) > 0; data = data[width:] {
		r := unit(data, width, order)
		if width == 2 && utf16.IsSurrogate(r) && len(data) >= 4 {
			if pair := utf16.DecodeRune(r, unit(data[2:], width, order)); pair != utf8.RuneError {
				r, data = pair, data[2:]
			}
		}
		if utf8.ValidRune(r) {
			text = utf8.AppendRune(text, r)
		} else {
			text = append(text, undecodable...)
		}
	}
	return text, nil
}

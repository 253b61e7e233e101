package function

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	cryptorand "crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"strings"
)

func cipherFunctions() []function {
	const settings = "key BINARY, mode const STRING = 'GCM', padding const STRING = 'DEFAULT'"
	return []function{
		{"aes_encrypt(bytes BINARY, " + settings + ", iv BINARY = '', aad BINARY = '') BINARY",
			"Encrypts with a key of 16, 24 or 32 bytes in the mode `GCM`, `CBC` or `ECB`. The result starts with the IV, which is random unless given.",
			"length(aes_encrypt('text', 'sixteen byte key')) => 32", bindCipher(encrypt)},
		{"aes_decrypt(bytes BINARY, " + settings + ", aad BINARY = '') BINARY", "The reverse of `aes_encrypt`.",
			"aes_decrypt(aes_encrypt('text', 'sixteen byte key'), 'sixteen byte key') => text", bindCipher(decrypt)},
		{"try_aes_decrypt(bytes BINARY, " + settings + ", aad BINARY = '') BINARY", "`aes_decrypt`, or NULL if that fails.",
			"try_aes_decrypt('text', 'sixteen byte key') => NULL", caught(bindCipher(decrypt))},
	}
}

// KeyArgument returns the position of a function's argument that is a secret key, which nothing may print.
func KeyArgument(name string) (position int, ok bool) {
	return 1, name == "aes_encrypt" || name == "aes_decrypt" || name == "try_aes_decrypt"
}

// keyDigest stands for a key's canonical text. It tells keys apart, so that state is not kept when one changes.
func keyDigest(text string) string {
	sum := sha256.Sum256([]byte("weir key " + text))
	return fmt.Sprintf("#%x", sum[:16])
}

// These errors quote no argument, since one is a key.
var (
	errKeySize = errors.New("an AES key must have 16, 24 or 32 bytes")
	errIV      = errors.New("the IV must have 12 bytes for GCM, 16 for CBC and none for ECB, and only GCM takes additional data")
	errDecrypt = errors.New("aes_decrypt: the bytes were not encrypted with this key and mode; use try_aes_decrypt to get NULL")
)

// aesCipher is a key in a mode.
type aesCipher struct {
	block  cipher.Block
	gcm    cipher.AEAD // nil in the other modes
	ivSize int
}

func bindCipher(k func(r *row, c aesCipher)) binder {
	return func(c *call) (Expr, error) {
		mode, _ := c.constantText(2)
		padding, _ := c.constantText(3)
		ivSize, ok := map[string]int{
			"GCM DEFAULT": 12, "GCM NONE": 12, "CBC DEFAULT": 16, "CBC PKCS": 16, "ECB DEFAULT": 0, "ECB PKCS": 0,
		}[strings.ToUpper(mode+" "+padding)]
		if !ok {
			return nil, errors.New("the mode must be GCM with no padding, or CBC or ECB with PKCS")
		}
		if len(c.args) == 6 && ivSize > 0 {
			c.impure = c.args[4].kind != constantNode || c.args[4].value.Text(0) == ""
		}
		parse := func(key string) (a aesCipher, err error) {
			if a.block, err = aes.NewCipher([]byte(key)); err != nil {
				return a, errKeySize
			}
			if a.ivSize = ivSize; ivSize == 12 {
				a.gcm, err = cipher.NewGCM(a.block)
			}
			return a, err
		}
		return c.strict(func(r *row) {
			if a, ok := parsed(r, 1, parse); ok && a.gcm == nil && r.text(len(r.args)-1) != "" {
				r.fail(errIV)
			} else if ok {
				k(r, a)
			}
		})
	}
}

func encrypt(r *row, c aesCipher) {
	b := append(r.buf, r.text(4)...)
	if len(b) == 0 {
		b = append(b, make([]byte, c.ivSize)...)
		_, _ = cryptorand.Read(b) // it never fails
	}
	if len(b) != c.ivSize {
		r.fail(errIV)
		return
	} else if c.gcm != nil {
		r.putBuf(c.gcm.Seal(b, b, r.bytes(0), r.bytes(5)))
		return
	}
	b = append(b, r.text(0)...)
	for n, i := aes.BlockSize-len(b)%aes.BlockSize, 0; i < n; i++ {
		b = append(b, byte(n))
	}
	for at := c.ivSize; at < len(b); at += aes.BlockSize {
		subtle.XORBytes(b[at:], b[at:], b[at-c.ivSize:at]) // nothing in ECB
		c.block.Encrypt(b[at:], b[at:])
	}
	r.putBuf(b)
}

func decrypt(r *row, c aesCipher) {
	in := r.bytes(0)
	if c.gcm != nil && len(in) >= c.ivSize {
		b, err := c.gcm.Open(r.buf, in[:c.ivSize], in[c.ivSize:], r.bytes(4))
		if r.putBuf(b); err != nil {
			r.fail(errDecrypt)
		}
		return
	} else if len(in) < c.ivSize || len(in)%aes.BlockSize != 0 {
		r.fail(errDecrypt)
		return
	}
	b := append(r.buf, in[c.ivSize:]...)
	for at := 0; at < len(b); at += aes.BlockSize {
		c.block.Decrypt(b[at:], b[at:])
		subtle.XORBytes(b[at:], b[at:], in[at:at+c.ivSize])
	}
	if len(b) > 0 {
		n := int(b[len(b)-1])
		if n == 0 || n > aes.BlockSize || bytes.Count(b[len(b)-n:], b[len(b)-1:]) != n {
			r.fail(errDecrypt)
			return
		}
		b = b[:len(b)-n]
	}
	r.putBuf(b)
}

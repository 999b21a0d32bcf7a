package chart

import (
	"encoding/base64"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"text/template"
	"time"

	"github.com/Masterminds/sprig/v3"
)

// certificate has the fields that templates read of Sprig's certificates.
type certificate struct{ Cert, Key string }

// standIns replace the template functions whose result is not fixed by their
// arguments. Each result still depends on the arguments, so that a change in
// them shows in the rendering.
var standIns = func() template.FuncMap {
	text := func(args ...any) string { return sha256Of(fmt.Append(nil, args...)) }
	funcs := template.FuncMap{
		"randBytes": func(n int) string { return base64.StdEncoding.EncodeToString(make([]byte, n)) },
		"randInt":   func(low, high int) int { return low + (high-low)/2 },
		"shuffle":   func(s string) string { return s },
		"uuidv4":    func() string { return "00000000-0000-4000-8000-000000000000" },
		"now":       func() time.Time { return time.Unix(1e9, 0) },
	}
	for _, name := range []string{"randAlphaNum", "randAlpha", "randAscii", "randNumeric"} {
		funcs[name] = func(n int) string { return strings.Repeat("1", max(n, 0)) }
	}
	for _, name := range []string{"ago", "bcrypt", "htpasswd", "encryptAES", "genPrivateKey"} {
		funcs[name] = text
	}
	// buildCustomCert is not random, but Sprig's would refuse the others' stand-ins.
	for _, name := range []string{
		"genCA", "genCAWithKey", "genSelfSignedCert", "genSelfSignedCertWithKey", "genSignedCert", "genSignedCertWithKey", "buildCustomCert",
	} {
		funcs[name] = func(args ...any) certificate { return certificate{Cert: text(args...), Key: "key" + text(args...)} }
	}
	return funcs
}()

// ordered replace Sprig's functions that return a map's content in a random
// order. The sorted order is one that Helm can give too.
var ordered = template.FuncMap{
	"keys": func(dicts ...map[string]any) []string {
		keys := []string{}
		for _, dict := range dicts {
			keys = append(keys, slices.Sorted(maps.Keys(dict))...)
		}
		return keys
	},
	"values": func(dict map[string]any) []any {
		values := []any{}
		for _, key := range slices.Sorted(maps.Keys(dict)) {
			values = append(values, dict[key])
		}
		return values
	},
}

func standInFuncs() template.FuncMap {
	funcs := maps.Clone(ordered)
	maps.Copy(funcs, standIns)
	return funcs
}

// watchedFuncs are the real functions, which set called.
func watchedFuncs(called *bool) template.FuncMap {
	funcs, all := maps.Clone(ordered), sprig.TxtFuncMap()
	for name := range standIns {
		original := reflect.ValueOf(all[name])
		funcs[name] = reflect.MakeFunc(original.Type(), func(args []reflect.Value) []reflect.Value {
			*called = true
			return original.Call(args)
		}).Interface()
	}
	return funcs
}

package main

import (
	"fmt"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
)

// exported lists the promises of the module's importable packages, sorted.
func exported(dir string) ([]string, error) {
	all, err := goList(dir, `{{.ImportPath}} {{.Name}} {{.Module.Path}} {{len .GoFiles}}`, "./...")
	if err != nil {
		return nil, err
	}
	var public []string
	var module string
	for _, line := range all {
		field := strings.Fields(line)
		if module = field[2]; field[1] != "main" && field[3] != "0" && isPublic(strings.TrimPrefix(field[0], module)) {
			public = append(public, field[0])
		}
	}
	compiled, err := goList(dir, `{{.ImportPath}} {{.Export}}`, append([]string{"-export", "-deps"}, public...)...)
	if err != nil {
		return nil, err
	}
	files := map[string]string{}
	for _, line := range compiled {
		path, file, _ := strings.Cut(line, " ")
		files[path] = file
	}
	imports := importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) { return os.Open(files[path]) })
	l := &lister{module: module, seen: map[*types.TypeName]bool{}}
	for _, path := range public {
		pkg, err := imports.Import(path)
		if err != nil {
			return nil, err
		}
		for _, name := range pkg.Scope().Names() {
			if token.IsExported(name) {
				l.object(pkg.Scope().Lookup(name))
			}
		}
	}
	slices.Sort(l.lines)
	return l.lines, nil
}

func isPublic(path string) bool {
	folders := strings.Split(strings.TrimPrefix(path, "/"), "/")
	return !slices.Contains(folders, "internal") && !slices.Contains([]string{"cmd", "examples", "hack", "test"}, folders[0])
}

func goList(dir, format string, args ...string) ([]string, error) {
	cmd := exec.Command("go", append([]string{"list", "-C", dir, "-f", format}, args...)...)
	cmd.Stderr = os.Stderr
	out, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("go list: %w", err)
	}
	return strings.Split(strings.TrimSpace(string(out)), "\n"), nil
}

type lister struct {
	module string
	seen   map[*types.TypeName]bool
	lines  []string
}

func (l *lister) qualify(pkg *types.Package) string {
	return strings.TrimPrefix(pkg.Path(), l.module+"/")
}

func (l *lister) add(of types.Object, format string, args ...any) {
	l.lines = append(l.lines, l.qualify(of.Pkg())+"."+of.Name()+fmt.Sprintf(format, args...))
}

func (l *lister) object(object types.Object) {
	switch o := object.(type) {
	case *types.Const:
		l.add(o, " const %s = %s", l.text(o.Type()), o.Val().ExactString())
	case *types.Var:
		l.add(o, " var %s", l.text(o.Type()))
	case *types.Func:
		l.add(o, " %s", l.text(o.Type()))
	case *types.TypeName:
		if o.IsAlias() {
			l.add(o, " type = %s", l.text(o.Type()))
		} else {
			l.named(o)
		}
	}
}

func (l *lister) named(name *types.TypeName) {
	if l.seen[name] {
		return
	}
	l.seen[name] = true
	named := name.Type().(*types.Named)
	parameters := l.typeParameters(named.TypeParams())
	switch under := named.Underlying().(type) {
	case *types.Struct:
		l.add(name, " type%s struct", parameters)
		if types.Comparable(under) {
			l.add(name, " comparable")
		}
		for field := range under.Fields() {
			// An unexported embedded struct still promotes its fields.
			if field.Exported() || field.Embedded() {
				l.add(name, ".%s %s %s", field.Name(), map[bool]string{false: "field", true: "embedded"}[field.Embedded()], l.text(field.Type()))
			}
		}
	case *types.Interface:
		// One line for all of the methods, since a new one breaks every implementation.
		var methods []string
		for method := range under.Methods() {
			methods = append(methods, method.Name())
		}
		if !under.IsMethodSet() {
			methods = append(methods, types.TypeString(under, l.qualify))
		}
		l.add(name, " type%s interface{%s}", parameters, strings.Join(methods, ", "))
	default:
		l.add(name, " type%s %s", parameters, l.text(under))
	}
	for _, set := range []struct {
		receiver string
		of       types.Type
	}{{"method", named}, {"pointer method", types.NewPointer(named)}} {
		for method := range types.NewMethodSet(set.of).Methods() {
			if method.Obj().Exported() && (set.of == named || types.NewMethodSet(named).Lookup(nil, method.Obj().Name()) == nil) {
				l.add(name, ".%s %s %s", method.Obj().Name(), set.receiver, l.text(method.Type()))
			}
		}
	}
}

// text writes a type without parameter names, which promise nothing. A type of
// this module that it meets is listed too: even an internal one is now reachable.
func (l *lister) text(t types.Type) string {
	switch t := types.Unalias(t).(type) {
	case *types.Named:
		if pkg := t.Obj().Pkg(); pkg != nil && strings.HasPrefix(pkg.Path()+"/", l.module+"/") {
			l.named(t.Origin().Obj())
		}
		return types.TypeString(t, l.qualify)
	case *types.Pointer:
		return "*" + l.text(t.Elem())
	case *types.Slice:
		return "[]" + l.text(t.Elem())
	case *types.Map:
		return "map[" + l.text(t.Key()) + "]" + l.text(t.Elem())
	case *types.Signature:
		text := "func" + l.typeParameters(t.TypeParams()) + l.tuple(t.Params(), t.Variadic())
		if t.Results().Len() > 0 {
			text += " " + l.tuple(t.Results(), false)
		}
		return text
	default:
		return types.TypeString(t, l.qualify)
	}
}

func (l *lister) tuple(tuple *types.Tuple, variadic bool) string {
	var items []string
	for v := range tuple.Variables() {
		items = append(items, l.text(v.Type()))
	}
	if variadic {
		items[len(items)-1] = "..." + strings.TrimPrefix(items[len(items)-1], "[]")
	}
	return "(" + strings.Join(items, ", ") + ")"
}

func (l *lister) typeParameters(list *types.TypeParamList) string {
	if list.Len() == 0 {
		return ""
	}
	var items []string
	for parameter := range list.TypeParams() {
		items = append(items, parameter.Obj().Name()+" "+l.text(parameter.Constraint()))
	}
	return "[" + strings.Join(items, ", ") + "]"
}

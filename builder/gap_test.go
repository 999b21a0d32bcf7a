package builder_test

import (
	"testing"
	"testing/fstest"

	"github.com/planrun/planrun/builder"
	"github.com/planrun/planrun/resource"
)

// directory loads files, given as name and content in turn.
func directory(t *testing.T, files ...string) []resource.Resource {
	t.Helper()
	fsys := fstest.MapFS{"README.md": {Data: []byte(doc("Secret/db"))}, "app.yaml": {Data: []byte(doc("ConfigMap/c"))}}
	for i := 0; i < len(files); i += 2 {
		fsys[files[i]] = &fstest.MapFile{Data: []byte(files[i+1])}
	}
	set, err := resource.LoadFS(fsys)
	if err != nil {
		t.Fatal(err)
	}
	return set.Resources
}

func TestAGapIsNoEvidenceForAPrune(t *testing.T) {
	w := newWorld(t)
	w.deploy(directory(t, "db.yaml", doc("Secret/db"), "todo.yaml", "# nothing yet"))
	emptied := directory(t, "db.yaml", "")
	w.refused(emptied, "Secret shop/db", "db.yaml holds no object", "--allow-empty")
	w.refused(directory(t, "db.yaml.tmpl", doc("Secret/db")), "Secret shop/db", "db.yaml.tmpl was passed over")
	// A rename alone makes no revision, so the record may not know where an object last was.
	w.refused(directory(t, "renamed.yaml", ""), "renamed.yaml holds no object")

	writes(t, w.plan(emptied, func(in *builder.Input) { in.AllowEmpty = true }), "delete Secret/db")
	if _, err := builder.Deploy(w.input(emptied, []option{allow("secret")})); err == nil {
		t.Error("consent to a whole kind counts as evidence")
	}
	writes(t, w.plan(emptied, allow("secret/db")), "delete Secret/db")
	writes(t, w.plan(directory(t, "todo.yaml", "# nothing yet")), "delete Secret/db")
	writes(t, w.plan(directory(t, "db.yaml", doc("Secret/db"), "new.yaml", "")))

	// A rollback keeps what its target knew of files and gaps.
	w.deploy(directory(t, "db.yaml", doc("Secret/db", "v=2")))
	w.run(w.rollback(1), "")
	w.refused(directory(t, "db.yaml.bak", doc("Secret/db")), "db.yaml.bak was passed over")
	writes(t, w.plan(directory(t, "todo.yaml", "")), "delete Secret/db")
}

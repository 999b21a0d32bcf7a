package main

import (
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/planrun/planrun/deploy"
	"github.com/planrun/planrun/resource"
)

func TestSaveKeepsEveryObjectInsideTheDirectory(t *testing.T) {
	top := t.TempDir()
	api := resource.ID{Kind: "Deployment", Namespace: "shop", Name: "api"}
	err := writeDiagnostics(filepath.Join(top, "out"), "it failed", []deploy.Diagnostic{
		{
			Resource: api,
			Objects:  []*unstructured.Unstructured{{Object: map[string]any{"kind": "Deployment"}}, {Object: map[string]any{"kind": "Pod"}}},
			Logs:     map[string][]string{"api-1/main.previous": {"one", "two"}},
		},
		{Resource: api},
		{Resource: resource.ID{Kind: "Role", Name: `../..\a:b`}},
	})
	if err != nil {
		t.Fatal(err)
	}
	got := map[string]string{}
	err = fs.WalkDir(os.DirFS(top), ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := os.ReadFile(filepath.Join(top, path))
		got[path] = string(data)
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	want := map[string]string{
		"out/failure.txt":                                 "it failed\n",
		"out/Deployment_shop_api/objects.yaml":            "---\nkind: Deployment\n---\nkind: Pod\n",
		"out/Deployment_shop_api/api-1_main.previous.log": "one\ntwo\n",
		"out/Deployment_shop_api~2/objects.yaml":          "",
		"out/Role_.._.._a_b/objects.yaml":                 "",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

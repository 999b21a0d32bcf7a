package resource_test

import (
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/google/go-cmp/cmp"
	"go.uber.org/goleak"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/planrun/planrun/resource"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func configMap(name string) string {
	return "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: " + name + "\n"
}

func read(text string) (resource.Set, error) { return resource.Read("f.yaml", strings.NewReader(text)) }

func mustRead(t testing.TB, text string) []resource.Resource {
	t.Helper()
	set, err := read(text)
	if err != nil {
		t.Fatal(err)
	}
	return set.Resources
}

func encode(text string, width int, order binary.AppendByteOrder) string {
	var data []byte
	for _, r := range text {
		if width == 32 {
			data = order.AppendUint32(data, uint32(r))
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			data = order.AppendUint16(data, unit)
		}
	}
	return string(data)
}

var (
	yamlA    = configMap("a") + "data:\n  k: |\n    é😀\n    ---\n"
	yamlB    = configMap("b")
	yamlBoth = yamlA + "---\n" + yamlB
)

const (
	jsonA = `{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":"a"},"data":{"k":"é\ud83d\ude00\n---\n"}}`
	jsonB = `{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":"b"}}`
)

// savedForms are the same two objects; line is where the second one starts.
var savedForms = map[string]struct {
	text string
	line int
}{
	"BOM":                  {"\ufeff" + yamlBoth, 10},
	"concatenated BOMs":    {"\ufeff" + yamlA + "\ufeff---\n\ufeff" + yamlB, 10},
	"CRLF":                 {strings.ReplaceAll(yamlBoth, "\n", "\r\n"), 10},
	"CRLF twice":           {strings.ReplaceAll(yamlBoth, "\n", "\r\r\n"), 10},
	"CR":                   {strings.ReplaceAll(yamlBoth, "\n", "\r"), 10},
	"UTF-16LE":             {encode("\ufeff"+yamlBoth, 16, binary.LittleEndian), 10},
	"UTF-16BE":             {encode("\ufeff"+yamlBoth, 16, binary.BigEndian), 10},
	"Latin-1 in a comment": {yamlA + "---\n# caf\xe9\n" + yamlB, 11},
	"DOS end of file":      {yamlBoth + "\x1a", 10},
	"comment after marker": {yamlA + "--- # b\n" + yamlB, 10},
	"spaces after marker":  {yamlA + "--- \t \n" + yamlB, 10},
	"tab on a blank line":  {yamlA + "---\n\t\n\t# c\n" + yamlB, 12},
	"empty documents":      {"---\n# c\n---\n" + yamlA + "---\n---\nnull\n---\n{}\n---\n" + yamlB + "---", 18},
	"end markers":          {yamlA + "...\n" + yamlB + "...\n", 10},
	"directives":           {"%YAML 1.2\n---\n" + yamlA + "...\n%YAML 1.1\n---\n" + yamlB, 14},
	"flow after marker":    {yamlA + "--- {apiVersion: v1, kind: ConfigMap, metadata: {name: b}}", 9},
	"helm's pull banner":   {"Pulled: r.example/c:1\nDigest: sha256:0a\n---\n# Source: c/a.yaml\n" + yamlBoth, 14},
	"null metadata":        {yamlBoth + "  annotations:\n  labels: {}\n  namespace:\n", 10},
	"JSON Lines":           {jsonA + "\n" + jsonB + "\n", 2},
	"concatenated JSON":    {jsonA + jsonB, 1},
	"JSON array with tabs": {"[\n\t" + jsonA + ",\n\t" + jsonB + "\n]", 3},
	"JSON with comments":   {"// a\n[" + jsonA + ", /* b\n */ " + jsonB + ",]", 3},
	"JSON between markers": {"---\n# Source: a\n" + jsonA + "\n---\n# Source: b\n" + jsonB + " # end", 6},
	"List":                 {"apiVersion: v1\nkind: List\nitems:\n- " + strings.ReplaceAll(yamlA, "\n", "\n  ") + "\n- " + jsonB, 13},
	"nested typed list": {
		`{"apiVersion":"v1","kind":"List","items":[` + jsonA + `,{"kind":"List","items":null},` + "\n" +
			`{"apiVersion":"v1","kind":"ConfigMapList","items":[` + "\n" + `{"metadata":{"name":"b"}}]}]}`, 3,
	},
	"export": {yamlBoth + "  uid: u\n  resourceVersion: '7'\n  generation: 2\n  creationTimestamp: 2024-01-01T00:00:00Z\n  managedFields: [{}]\n" +
		"  annotations:\n    kubectl.kubernetes.io/last-applied-configuration: '{}'\nstatus: {}\n", 10},
}

func TestSavedForms(t *testing.T) {
	want := mustRead(t, yamlBoth)
	if got, _, _ := unstructured.NestedString(want[0].Object.Object, "data", "k"); len(want) != 2 || got != "é😀\n---\n" {
		t.Fatalf("the plain form gave %d objects and %q", len(want), got)
	}
	for name, form := range savedForms {
		t.Run(name, func(t *testing.T) {
			set, err := read(form.text)
			if err != nil || len(set.Resources) != 2 || len(set.Warnings) > 0 {
				t.Fatalf("%d objects, warnings %v, error %v", len(set.Resources), set.Warnings, err)
			}
			for i, got := range set.Resources {
				if diff := cmp.Diff(want[i].Object, got.Object); diff != "" || got.Digest() != want[i].Digest() {
					t.Errorf("object %d differs:\n%s", i, diff)
				}
			}
			if got := set.Resources[1].Source.Line; got != form.line {
				t.Errorf("line %d, want %d", got, form.line)
			}
		})
	}
	if want[0].Digest() == want[1].Digest() {
		t.Error("different objects have one digest")
	}
}

const secret = "apiVersion: v1\nkind: Secret\nmetadata:\n  name: s\n"

const (
	pod       = "apiVersion: v1\nkind: Pod\nmetadata: {name: p}\nspec:\n  containers:\n  - name: a\n  - name: b\n"
	sopsValue = "ENC[AES256_GCM,data:hunter2,iv:AAAA,tag:AAAA,type:str]"
)

func TestUnusualButGoodInput(t *testing.T) {
	for _, text := range []string{
		pod + "    resources: {limits: {cpu: 0.5, memory: 1e9, a.test/b: ' 1 '}}\n    ports:\n    fieldOfNextYear: [1]\n    livenessProbe: {tcpSocket: {port: e12345}}\n",
		pod + "    args: [a ! b, ! 'c', !!str 5]\n    env: &none\n    envFrom: *none\n",
		pod + "---\napiVersion: kapp.k14s.io/v1alpha1\nkind: Config\nminimumRequiredVersion: 0.1.0\n",
		secret + "  annotations: {planrun.dev/allow-ciphertext: 'true'}\nstringData:\n  k: " + sopsValue + "\n",
		secret + "data:\n  a: " + base64.StdEncoding.EncodeToString(make([]byte, 1<<20)) + "\n  b: YQ==\nstringData: {b: ''}\n",
		yamlB + "data:\n  doc: values look like ENC[AES256_GCM,...]\n",
		yamlB + "data:\n  csv: " + strings.Repeat("1,", 1<<19) + "\n",
		"apiVersion: a.test/v1\nkind: Pod\nmetadata: {name: p}\nspec: {containers: 1, key: '" + sopsValue + "'}\n",
	} {
		if set, err := read(text); err != nil || len(set.Resources) != 1 || len(set.Warnings) > 0 {
			t.Errorf("%.200q: %d objects, %v, %v", text, len(set.Resources), set.Warnings, err)
		}
	}
}

// badInputs maps an input to the start of its one problem, and a part of the rest.
var badInputs = []struct{ text, at, says string }{
	{yamlB + "  labels:\n    on-call: yes\n", ":6: ConfigMap b:", `"on-call" must be a string, not a boolean`},
	{yamlB + "  annotations:\n    planrun.dev/weight: 5\n", ":6:", `"planrun.dev/weight" must be a string, not a number; put it in quotes`},
	{yamlB + "  labels: [a]\n", ":5:", "must be a mapping"},
	{yamlB + "  name: c\n", ":5:", `key "name" is given twice, first on line 4`},
	{"{\"apiVersion\":\"v1\",\n\"kind\":\"A\",\n\"metadata\":{\"name\":\"a\"},\n\"kind\":\"B\"}", ":4:", `"kind" is given twice, first on line 2; is a "---"`},
	{"apiVersion: v1\nKind: A\nmetadata: {name: a}\n", ":1:", `kind is missing (is "Kind" a misspelling`},
	{"kind: A\nmetadata: {name: a}\n", ":1:", "apiVersion is missing"},
	{"apiVersion: a/b/c\nkind: A\nmetadata: {name: a}\n", ":1:", "GROUP/VERSION"},
	{"apiVersion: v1\nkind: A\nmetadata:\nname: a\n", ":3:", "metadata.name is missing"},
	{"apiVersion: v1\nkind: configmap\nmetadata: {name: a}\n", ":2:", `must be spelt "ConfigMap"`},
	{"apiVersion:\u00a0v1\nkind: A\n", ":1:", "U+00A0"},
	{configMap("123"), ":4:", "must be a string, not a number"},
	{configMap("../secrets/x"), ":4:", "cannot be an object's name"},
	{configMap("a-${ENV}"), ":4:", "not substituted"},
	{yamlB + "  namespace: My/Shop\n", ":5:", "cannot be a namespace"},
	{"apiVersion: batch/v1\nkind: Job\nmetadata:\n  generateName: a-\n", ":4:", "only a hook"},
	{"apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: a}\nspec:\n  template:\n    metadata:\n      labels: {v: 1.0}\n", ":7:", `"v" must be a string`},
	{"apiVersion: v1\nkind: List\nitem: []\n", ":1:", `has no "items"`},
	{"apiVersion: v1\nkind: List\nitems:\n- " + jsonB + "\n- hunter2\n", ":5:", "expected a Kubernetes object"},
	{configMap("{{ .Release.Name }}"), ":4:", "unrendered template"},
	{configMap(`"{{ .Release.Name }}-a"`), ":4:", "unrendered template"},
	{"{{- if .Values.on }}\n" + yamlB + "{{- end }}\n", ":1:", "unrendered template"},
	{yamlB + "  labels:\n    {{- include \"l\" . | nindent 4 }}\n", ":6:", "unrendered template"},
	{"apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: a}\nspec: {template: {spec: {containers: [{image: '{{ .i }}'}]}}}\n", ":4:", "unrendered template"},
	{yamlB + "data:\n\tk: v\n", ":6:", "tab"},
	{yamlB + "data:\n\u00a0\u00a0k: v\n", ":6:", "U+00A0"},
	{yamlB + "data:\n  j: v\n  k:\u00a0v\n  l: v\n", ":7:", "U+00A0"},
	{yamlB + "data:\n  k: caf\xe9\n", ":6:", "not UTF-8"},
	{yamlB + "data:\n  a: b\n  c: d\n e: f\n  g: h\n", ":8:", "check the indentation"},
	{yamlB + "data:\n  a: \"b\n  c: d\n", ":6:", "quote is not closed"},
	{yamlB + "data:\n  a: b\x01\n  c: d\n", ":6:", "control characters"},
	{yamlB + "<<<<<<< HEAD\ndata: {}\n=======\n>>>>>>> main\n", ":5:", "merge-conflict"},
	{"```yaml\n" + yamlB + "```\n", ":1:", "code fence"},
	{"  " + strings.ReplaceAll(yamlB, "\n", "\n  ") + "\n" + yamlA, ":6:", `put "---" between`},
	{jsonA + "\n{\"kind\": \"A\"\n\"b\": 1}", ":3:", "invalid JSON"},
	{jsonA + "\n" + jsonB[:20], ":2:", "invalid JSON"},
	{yamlB + "a: .inf\n", ":5:", "infinity"},
	{yamlB + encode(yamlA, 16, binary.LittleEndian), ": ", "mixes encodings"},
	{encode(yamlB, 16, binary.BigEndian), ": ", "save it as UTF-8"},
	{encode("\ufeff"+yamlB, 32, binary.LittleEndian), ": ", "save it as UTF-8"},
	{"\x00GITCRYPT\x00a", ": ", "encrypted with git-crypt"},
	{"-----BEGIN AGE ENCRYPTED FILE-----\nYWdl\n-----END AGE ENCRYPTED FILE-----\n", ":1:", "encrypted with age"},
	{"PW=" + sopsValue + "\nsops_version=3.9.0\n", ":1:", "encrypted with SOPS"},
	{secret + "stringData:\n  k: " + sopsValue + "\n", ":6:", `"k" is encrypted with SOPS`},
	{secret + "data:\n  k: " + sopsValue + "\n", ":6:", `"k" is encrypted with SOPS`},
	{secret + "data:\n  k: " + base64.StdEncoding.EncodeToString([]byte(`{"pw": "`+sopsValue+`"}`)), ":6:", "allow-ciphertext"},
	{yamlB + "data:\n  k: |\n    $ANSIBLE_VAULT;1.1;AES256\n    3333\n", ":6:", "Ansible Vault"},
	{pod + "    env: [{name: A, value: '" + sopsValue + "'}]\n", ":8:", "env[0].value is encrypted"},
	{secret + "stringData:\n  k: !hunter2\n", ":6:", "YAML tag"},
	{secret + "stringData:\n  k: !!hunter2 x\n", ":6:", "YAML tag"},
	{secret + "stringData:\n  é: ! hunter2\n", ":6:", "YAML tag"},
	{secret + "stringData:\n  k: &hunter2\n", ":6:", "YAML anchor"},
	{pod + "    args: !reference [a, b]\n", ":8:", "YAML tag"},
	{pod + "    resources:\n      limits: {memory: 512MB}\n", ":9: Pod p:", `spec.containers[1].resources.limits: the value of "memory" must be a quantity`},
	{pod + "    resources: {limits: {cpu: '1e-2000000000'}}\n", ":8:", "must be a quantity"},
	{pod + "    env: [{name: PIN, value: 24681357}]\n", ":8:", "env[0].value must be a string, not a number; put it in quotes"},
	{pod + "    ports: [{containerPort: '80'}]\n", ":8:", "must be a whole number, not text; remove the quotes"},
	{pod + "    ports: [{containerPort: 4294967376}]\n", ":8:", "at most 32 bits"},
	{pod + "    livenessProbe: {tcpSocket: {port: 1.5}}\n", ":8:", "port must be a whole number or a string"},
	{pod + "    tty: 'true'\n", ":8:", "must be true or false"},
	{pod + "    command: hunter2\n", ":8:", "command must be a list, not text"},
	{"apiVersion: a.test/v1\nkind: Thing\nmetadata:\n  name: t\n  finalizers: a\n", ":5:", "metadata.finalizers must be a list"},
	{yamlB + "data:\n  a: " + strings.Repeat("a", 1<<20) + "\nbinaryData: {b: YQ==}", ":1:", "values hold 1048577 bytes"},
	{secret + "stringData:\n  a: &a " + strings.Repeat("a", 1<<19) + "\n  b: *a\n  c: c", ":1:", "values hold 1048577 bytes"},
	{yamlB + "  annotations:\n    a: " + strings.Repeat("a", 256<<10), ":5:", "annotations hold 262145 bytes"},
	{"{apiVersion: a.test/v1, kind: Thing, metadata: {name: t}, spec: " + strings.Repeat("a", 3<<19) + "}", ":1:", "takes at most 1572864"},
	{yamlB + "unknown: " + strings.Repeat("a", 3<<20), ":1:", "takes at most 3145728"},
	{yamlB + "a: [" + strings.Repeat("1,", 2<<20) + "]", ":1:", "limit of 1200000 keys and values"},
	{"apiVersion: kapp.k14s.io/v1alpha1\nkind: Config\nrebaseRules: [{}]\n", ":3:", "cannot follow the rebaseRules"},
	{yamlB + "  labels: {kapp.k14s.io/config: ''}\ndata: {config.yml: 'waitRules: [{}]'}\n", ":1:", "cannot follow the waitRules"},
	{"\x1f\x8b\x08\x00", ": ", "compressed"},
	{"version https://git-lfs.github.com/spec/v1\noid sha256:0a\nsize 12\n", ":1:", "git lfs pull"},
	{"apiVersion: v2\nname: shop\nversion: 1.0.0\n", ":1:", "planrun apply CHART"},
	{"replicas: 2\n", ":1:", "not a Kubernetes manifest"},
	{"apiVersion: kustomize.config.k8s.io/v1beta1\nkind: Kustomization\n", ":1:", "pass its directory"},
	{secret + "data:\n  k: ENC[AES256_GCM,data:hunter2]\nsops:\n  mac: ENC[a]\n", ":1:", "SOPS"},
	{secret + "data:\n  k: hunter2\n", ":6: Secret s:", `"k" is not base64`},
	{secret + "data: hunter2\n", ":5:", "must be a mapping"},
	{secret + "stringData:\n  k: 24681357\n", ":6:", "not a number"},
	{secret + "stringData:\n  k: [hunter2]\n", ":6:", "not a list"},
	{secret + "stringData:\n  k: *hunter2\n", ":6:", "alias"},
	{secret + "stringData:\n  k: !!int hunter2\n", ":6:", "tag"},
	{secret + "stringData:\n  k: @hunter2\n", ":6:", "quote a value"},
	{yamlB + "data:\n  port: 80\n", ":6:", "not a number"},
	{yamlB + "binaryData:\n  k: '%'\n", ":6:", "not base64"},
	{yamlB + "a: " + strings.Repeat("[", 300) + strings.Repeat("]", 300), ":5:", "limit of 200 levels"},
	{strings.Repeat(`{"a":`, 20000), ":1:", "limit of 200 levels"},
	{yamlB + "a: &a {b: *a}\n", ":5:", "contain itself"},
	{yamlB + aliasBomb(9), ":", "aliases expand"},
}

func aliasBomb(levels int) string {
	text := "l0: &l0 [x]\n"
	for i := range levels {
		text += fmt.Sprintf("l%d: &l%d [%s]\n", i+1, i+1, strings.Repeat(fmt.Sprintf("*l%d,", i), 9))
	}
	return text
}

func TestBadInput(t *testing.T) {
	for _, tc := range badInputs {
		set, err := read(tc.text)
		problems, _ := errors.AsType[resource.Problems](err)
		if len(problems) != 1 || !errors.Is(err, resource.ErrInvalid) || set.Resources != nil ||
			!strings.HasPrefix(err.Error(), "f.yaml"+tc.at) || !strings.Contains(err.Error(), tc.says) {
			t.Errorf("%.200q:\n got %v\nwant f.yaml%s ... %s", tc.text, err, tc.at, tc.says)
		} else if strings.Contains(err.Error(), "hunter2") || strings.Contains(err.Error(), "24681357") {
			t.Errorf("a Secret's value is shown: %v", err)
		}
	}
}

func TestProblemsComeTogetherAndInOrder(t *testing.T) {
	const documents = 3000 // enough for several workers
	_, err := read(strings.Repeat(yamlB+"  labels:\n    b: 1\n    a: 2\n---\n", documents))
	problems, _ := errors.AsType[resource.Problems](err)
	if len(problems) != 2*documents {
		t.Fatalf("%d problems", len(problems))
	}
	for i, p := range problems {
		if want := i/2*8 + 6 + i%2; p.Source.Line != want {
			t.Fatalf("problem %d is on line %d, want %d", i, p.Source.Line, want)
		}
	}
}

func TestWarnings(t *testing.T) {
	for text, want := range map[string]string{
		yamlB + "data:\n  k: a\n  <<: {k: b}\n":        `f.yaml:7: this merge replaces the key "k"`,
		yamlB + "data:\n  k: '{{ .Values.k }}'\n":      "f.yaml:1: ConfigMap b: a value holds {{ .Values }}",
		yamlB + "data:\n  k: '{{ $labels.pod }}'\n":    "",
		yamlB + "data:\n  k: |\n    {{ .Values.k }}\n": "",
		yamlB + "  uid: u\n  ownerReferences: [{}]\n":  "f.yaml:6: ConfigMap b: the ownerReferences of this exported object are left out",
	} {
		set, err := read(text)
		got := resource.Problems(set.Warnings).Error()
		if err != nil || !strings.HasPrefix(got, want) || (got == "") != (want == "") || strings.Contains(got, "hunter2") {
			t.Errorf("%q: got %q (%v), want %q", text, got, err, want)
		}
	}
}

func TestLimits(t *testing.T) {
	if n := len(mustRead(t, strings.Repeat(jsonB, 100_000))); n != 100_000 {
		t.Errorf("loaded %d objects", n)
	}
	for text, want := range map[string]string{
		strings.Repeat("a\n---\n", 200_001):                         "limit of 200000 objects",
		"[" + strings.Repeat("1,", 200_001) + "]":                   "limit of 200000 objects",
		"kind: List\nitems:\n" + strings.Repeat("  - [\n", 200_001): "limit of 200000 objects",
		`{"items": [` + strings.Repeat("{a},", 200_001):             "limit of 200000 objects",
		strings.Repeat(yamlB+aliasBomb(5)+"---\n", 2000):            "limit of 64 MiB in all",
	} {
		if _, err := read(text); err == nil || !strings.HasSuffix(strings.Split(err.Error(), ";")[0], want) {
			t.Errorf("got %.200v, want %q", err, want)
		}
	}
}

func TestKindEndingInListIsAnObject(t *testing.T) {
	got := mustRead(t, "apiVersion: example.com/v1\nkind: AllowList\nmetadata: {name: a}\nitems: [{cidr: 10.0.0.0/8}]\n")
	if len(got) != 1 || got[0].ID.Kind != "AllowList" {
		t.Errorf("got %v", got)
	}
}

func TestExportsLoseWhatTheServerChose(t *testing.T) {
	for exported, want := range map[string]string{
		"v1, kind: Service, metadata: {name: a, uid: u}, spec: {clusterIP: 10.0.0.1, clusterIPs: [10.0.0.1]}":                               "map[]",
		"v1, kind: Service, metadata: {name: a, uid: u}, spec: {clusterIP: None}":                                                           "map[clusterIP:None]",
		"v1, kind: Service, metadata: {name: a}, spec: {clusterIP: 10.0.0.1}":                                                               "map[clusterIP:10.0.0.1]",
		"batch/v1, kind: Job, metadata: {name: a, uid: u}, spec: {selector: {}, template: {metadata: {labels: {controller-uid: u, a: b}}}}": "map[template:map[metadata:map[labels:map[a:b]]]]",
	} {
		if got := fmt.Sprint(mustRead(t, "{apiVersion: "+exported+"}")[0].Object.Object["spec"]); got != want {
			t.Errorf("%s: got %s, want %s", exported, got, want)
		}
	}
}

func TestBindingsOfAnotherClusterAreDropped(t *testing.T) {
	const owner = "ownerReferences: [{kind: A, name: a, uid: u}]"
	for exported, want := range map[string]string{
		"v1, kind: PersistentVolume, metadata: {name: a, annotations: {pv.kubernetes.io/bound-by-controller: 'yes'}}, spec: {claimRef: {name: c, uid: u, resourceVersion: '1'}}": "map[name:a] map[claimRef:map[name:c]]",
		"v1, kind: PersistentVolumeClaim, metadata: {name: a, annotations: {pv.kubernetes.io/bind-completed: 'yes'}}, spec: {volumeName: v}":                                     "map[name:a] map[volumeName:v]",
		"snapshot.storage.k8s.io/v1, kind: VolumeSnapshotContent, metadata: {name: a}, spec: {volumeSnapshotRef: {name: s, uid: u}}":                                             "map[name:a] map[volumeSnapshotRef:map[name:s]]",
		"v1, kind: Secret, metadata: {name: a, annotations: {kubernetes.io/service-account.uid: u}}":                                                                             "map[name:a] <nil>",
		"v1, kind: Pod, metadata: {name: a, uid: u, " + owner + "}, spec: {nodeName: old}":                                                                                       "map[name:a] map[]",
		"v1, kind: Pod, metadata: {name: a, " + owner + "}, spec: {nodeName: mine}":                                                                                              "map[name:a ownerReferences:[map[kind:A name:a uid:u]]] map[nodeName:mine]",
	} {
		object := mustRead(t, "{apiVersion: "+exported+"}")[0].Object.Object
		if got := fmt.Sprint(object["metadata"], object["spec"]); got != want {
			t.Errorf("%s: got %s, want %s", exported, got, want)
		}
	}
}

func TestPipedObjectsAreLocatedByTheirComment(t *testing.T) {
	load := func(text string) []string {
		return outline(resource.Load([]string{"-"}, resource.LoadOptions{Stdin: strings.NewReader(text)}))
	}
	const comment = "---\n# Source: shop/templates/a.yaml\n"
	checkOutline(t, load(comment+yamlA+"---\n"+yamlB), "shop/templates/a.yaml", "stdin")
	checkOutline(t, load(comment+yamlB+"data: {k: 1}\n"+comment+yamlB+"  name: c\n"),
		"!shop/templates/a.yaml: ConfigMap b: data", `!shop/templates/a.yaml: key "name" is given twice, first on line 13 (line 14 of stdin)`)
	if got, _ := resource.ReadStored("revision 1", comment+yamlA); got[0].Source.String() != "shop/templates/a.yaml" {
		t.Errorf("a stored object is from %s", got[0].Source)
	}
}

func TestAsGiven(t *testing.T) {
	const nameless = "apiVersion: v1\nkind: Pod\nmetadata: {generation: 2, deletionTimestamp: 2024-01-01T00:00:00Z, labels: {a: 1}}\nstatus: {phase: Failed}\n---\n"
	set, err := resource.Load([]string{"-"}, resource.LoadOptions{Stdin: strings.NewReader(nameless + nameless), AsGiven: true})
	if err == nil {
		set, err = resource.Resolve(set.Resources, "shop", nil)
	}
	if err != nil || len(set.Resources) != 2 {
		t.Fatalf("%d objects: %v", len(set.Resources), err)
	}
	if o := set.Resources[1].Object; o.GetGeneration() != 2 || o.GetDeletionTimestamp() == nil || o.Object["status"] == nil {
		t.Errorf("got %v", o)
	}
}

func TestReadStoredIsLenient(t *testing.T) {
	got, err := resource.ReadStored("revision 1", yamlB+"  name: c\n  annotations: {planrun.dev/keep: maybe, planrun.dev/new: x, helm.sh/hook: later, n: 5}\n---\n[\n---\n"+yamlA)
	if !errors.Is(err, resource.ErrInvalid) || len(got) != 2 {
		t.Fatalf("%d objects: %v", len(got), err)
	}
	if diff := cmp.Diff(resource.Policy{Keep: resource.Keep{Always: true}}, got[0].Policy); diff != "" || got[0].ID.Name != "c" {
		t.Errorf("%s: %s", got[0].ID, diff)
	}
}

func TestReadRenderedAcceptsWhatHelmDoes(t *testing.T) {
	for text, want := range map[string]string{
		yamlB + "data:\n  k: a\n  k: b\n":                                          "",
		annotated("ConfigMap", "helm.sh/hook=pre-install | helm.sh/hook-weight=x"): "hooks:[pre-install],serial:true,cleanup:{beforeCreation:true}",
		annotated("ConfigMap", "helm.sh/hook=pre-install,later"):                   "skip:true",
		annotated("ConfigMap", "argo/sync-wave=first"):                             "",
		annotated("ConfigMap", "kapp/versioned="):                                  "",
	} {
		set, err := resource.ReadRendered([]resource.TemplateOutput{{Source: "c/templates/none.yaml"}, {Source: "c/templates/a.yaml", Text: text}})
		if err != nil || len(set.Warnings) != 1 || len(set.Resources) != 1 {
			t.Errorf("%q: got %+v, %v", text, set, err)
		} else if r := set.Resources[0]; brief(r.Policy) != want || r.Source.String() != "c/templates/a.yaml" || set.Warnings[0].Source != r.Source {
			t.Errorf("%q: got %s from %s", text, brief(r.Policy), r.Source)
		}
	}
	if _, err := resource.ReadRendered([]resource.TemplateOutput{{Source: "a", Text: annotated("ConfigMap", "own/kep=true")}}); err == nil {
		t.Error("a mistyped annotation of planrun's own was accepted")
	}
}

func TestFromObjects(t *testing.T) {
	typed := &corev1.ConfigMap{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "ConfigMap"}, ObjectMeta: metav1.ObjectMeta{Name: "b"}}
	loose := &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": "example.com/v1", "kind": "Thing", "metadata": map[string]any{"name": "c"}, "sizes": []int{1}, "status": "x",
	}}
	set, err := resource.FromObjects(typed, loose)
	if err != nil {
		t.Fatal(err)
	}
	if set.Resources[0].Digest() != mustRead(t, yamlB)[0].Digest() {
		t.Errorf("got %v", set.Resources[0].Object)
	}
	if !cmp.Equal(set.Resources[1].Object.Object["sizes"], []any{int64(1)}) || loose.Object["status"] == nil {
		t.Errorf("got %v from %v", set.Resources[1].Object, loose)
	}
	_, err = resource.FromObjects(nil, (*corev1.Pod)(nil), (*unstructured.Unstructured)(nil), &corev1.Pod{})
	if problems, _ := errors.AsType[resource.Problems](err); len(problems) != 4 || !strings.Contains(problems[3].String(), "objects[3]: the *v1.Pod has no valid apiVersion and kind") {
		t.Errorf("got %v", err)
	}
}

// FuzzRead holds that input is refused as invalid, or survives being stored.
func FuzzRead(f *testing.F) {
	for _, form := range savedForms {
		f.Add(form.text)
	}
	for _, tc := range badInputs {
		if len(tc.text) < 300 {
			f.Add(tc.text)
		}
	}
	for _, tc := range policies {
		f.Add(annotated("ConfigMap", tc.annotations))
	}
	f.Fuzz(func(t *testing.T, text string) {
		set, err := read(text)
		if err != nil && !errors.Is(err, resource.ErrInvalid) {
			t.Fatal(err)
		}
		for _, r := range set.Resources {
			data, err := r.Object.MarshalJSON()
			if err != nil {
				t.Fatal(err)
			}
			if again, err := resource.ReadStored("record", string(data)); err != nil || len(again) != 1 || again[0].ID != r.ID || again[0].Digest() != r.Digest() {
				t.Errorf("%s came back as %v (%v)", data, again, err)
			}
		}
	})
}

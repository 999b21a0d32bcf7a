package resource

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"sync"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	batchv1 "k8s.io/api/batch/v1"
	certificatesv1 "k8s.io/api/certificates/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	flowcontrolv1 "k8s.io/api/flowcontrol/v1"
	networkingv1 "k8s.io/api/networking/v1"
	nodev1 "k8s.io/api/node/v1"
	policyv1 "k8s.io/api/policy/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	resourcev1 "k8s.io/api/resource/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	storagev1 "k8s.io/api/storage/v1"
	quantity "k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/planrun/planrun/resource/internal/yamldoc"
)

// builtInTypes gives, by API version, the Go types into which the API server
// decodes its own kinds. A group is indexed when it is first met.
var builtInTypes = map[string]func() map[string]reflect.Type{
	"v1":                              typesOf(corev1.SchemeGroupVersion, corev1.AddToScheme),
	"admissionregistration.k8s.io/v1": typesOf(admissionv1.SchemeGroupVersion, admissionv1.AddToScheme),
	"apps/v1":                         typesOf(appsv1.SchemeGroupVersion, appsv1.AddToScheme),
	"autoscaling/v1":                  typesOf(autoscalingv1.SchemeGroupVersion, autoscalingv1.AddToScheme),
	"autoscaling/v2":                  typesOf(autoscalingv2.SchemeGroupVersion, autoscalingv2.AddToScheme),
	"batch/v1":                        typesOf(batchv1.SchemeGroupVersion, batchv1.AddToScheme),
	"certificates.k8s.io/v1":          typesOf(certificatesv1.SchemeGroupVersion, certificatesv1.AddToScheme),
	"coordination.k8s.io/v1":          typesOf(coordinationv1.SchemeGroupVersion, coordinationv1.AddToScheme),
	"discovery.k8s.io/v1":             typesOf(discoveryv1.SchemeGroupVersion, discoveryv1.AddToScheme),
	"flowcontrol.apiserver.k8s.io/v1": typesOf(flowcontrolv1.SchemeGroupVersion, flowcontrolv1.AddToScheme),
	"networking.k8s.io/v1":            typesOf(networkingv1.SchemeGroupVersion, networkingv1.AddToScheme),
	"node.k8s.io/v1":                  typesOf(nodev1.SchemeGroupVersion, nodev1.AddToScheme),
	"policy/v1":                       typesOf(policyv1.SchemeGroupVersion, policyv1.AddToScheme),
	"rbac.authorization.k8s.io/v1":    typesOf(rbacv1.SchemeGroupVersion, rbacv1.AddToScheme),
	"resource.k8s.io/v1":              typesOf(resourcev1.SchemeGroupVersion, resourcev1.AddToScheme),
	"scheduling.k8s.io/v1":            typesOf(schedulingv1.SchemeGroupVersion, schedulingv1.AddToScheme),
	"storage.k8s.io/v1":               typesOf(storagev1.SchemeGroupVersion, storagev1.AddToScheme),
}

func typesOf(version schema.GroupVersion, register func(*runtime.Scheme) error) func() map[string]reflect.Type {
	return sync.OnceValue(func() map[string]reflect.Type {
		scheme := runtime.NewScheme()
		_ = register(scheme) // Only a second registration can fail.
		return scheme.KnownTypes(version)
	})
}

// textTypes are the types that decode themselves, and how to write each.
var textTypes = map[reflect.Type]string{
	reflect.TypeFor[quantity.Quantity]():  "a quantity, such as 512Mi, 1G or 250m",
	reflect.TypeFor[intstr.IntOrString](): "a whole number or a string",
	reflect.TypeFor[metav1.Time]():        "a time, such as 2030-01-31T12:00:00Z",
	reflect.TypeFor[metav1.MicroTime]():   "a time, such as 2030-01-31T12:00:00.000000Z",
}

// typeChecker finds the values that the API server could not decode, which it
// reports as a fault of its own, without a line, and by quoting the value. It
// also finds ciphertext. It passes over fields that it does not know, which a
// newer server may have.
type typeChecker struct {
	*objectReader
	allowCiphertext bool
	// path leads to the value at hand, and inMap says that its last key is the author's.
	path  []string
	inMap bool
}

// checkTypes checks all of a built-in kind, and the metadata of any other.
func (o *objectReader) checkTypes(allowCiphertext bool) {
	t := reflect.TypeFor[metav1.PartialObjectMetadata]()
	if types := builtInTypes[textAt(o.content, "apiVersion")]; types != nil && types()[o.id.Kind] != nil {
		t = types()[o.id.Kind]
	}
	c := typeChecker{objectReader: o, allowCiphertext: allowCiphertext, path: make([]string, 0, 8)}
	c.check(o.content, t)
}

func (c *typeChecker) check(value any, t reflect.Type) {
	if value == nil {
		return
	}
	switch t.Kind() {
	case reflect.Pointer:
		c.check(value, t.Elem())
	case reflect.String:
		if text, ok := value.(string); ok {
			c.checkCipher(text)
		} else {
			c.wrong(value, "a string", quoteHint(value))
		}
	case reflect.Bool:
		if _, ok := value.(bool); !ok {
			c.wrong(value, "true or false", unquoteHint(value))
		}
	case reflect.Int32, reflect.Int64:
		switch n, ok := value.(int64); {
		case describe(value) != "a number":
			c.wrong(value, "a whole number", unquoteHint(value))
		case !ok || t.OverflowInt(n):
			c.report("must be a whole number of at most %d bits", t.Bits())
		}
	case reflect.Slice:
		c.checkList(value, t.Elem())
	case reflect.Map, reflect.Struct:
		c.checkMapping(value, t)
	default:
	}
}

func (c *typeChecker) checkList(value any, item reflect.Type) {
	if item.Kind() == reflect.Uint8 {
		c.checkBase64(value)
		return
	}
	items, ok := value.([]any)
	if !ok {
		c.wrong(value, "a list", "")
	}
	for i, value := range items {
		c.descend("["+strconv.Itoa(i)+"]", false, value, item)
	}
}

func (c *typeChecker) checkBase64(value any) {
	text, ok := value.(string)
	switch data, err := base64.StdEncoding.DecodeString(text); {
	case !ok:
		c.wrong(value, "a string", quoteHint(value))
	case err == nil:
		c.checkCipher(string(data))
	case yamldoc.Cipher(text) != "" && !c.allowCiphertext:
		c.checkCipher(text)
	case c.id.Kind == "Secret":
		c.report("is not base64; encode it, or put plain text under stringData")
	default:
		c.report("is not base64; encode it")
	}
}

// hugeExponent is what would keep the parser of quantities busy for minutes.
var hugeExponent = regexp.MustCompile(`[eE][-+]?0*[1-9]\d{3}`)

func (c *typeChecker) checkMapping(value any, t reflect.Type) {
	if form, ok := textTypes[t]; ok {
		data, _ := json.Marshal(value) // It was read from YAML or JSON.
		if t.Name() == "Quantity" && hugeExponent.Match(data) || json.Unmarshal(data, reflect.New(t).Interface()) != nil {
			c.report("must be %s", form)
		}
		return
	}
	values, ok := value.(map[string]any)
	if !ok && t != reflect.TypeFor[runtime.RawExtension]() {
		c.wrong(value, "a mapping", "")
	}
	if t.Kind() == reflect.Map {
		for key, value := range values {
			c.descend(key, true, value, t.Elem())
		}
		return
	}
	known := fieldTypes(t)
	for key, value := range values {
		if field := known[key]; field != nil {
			c.descend(key, false, value, field)
		}
	}
}

func (c *typeChecker) descend(key string, inMap bool, value any, t reflect.Type) {
	c.path, c.inMap = append(c.path, key), inMap
	c.check(value, t)
	c.path = c.path[:len(c.path)-1]
}

func (c *typeChecker) checkCipher(text string) {
	switch tool := yamldoc.Cipher(text); {
	case tool == "" || c.allowCiphertext:
	case c.mode == rendered:
		// A chart's values are checked where they are read, and its templates are not the user's to edit.
		c.warn(c.source(), "%s is encrypted with %s, and is applied as it is", strings.Join(c.path, "."), tool)
	default:
		c.report(`is encrypted with %s; decrypt it first or, if a program in the cluster does that, annotate the object with %s: "true"`, tool, allowCiphertext)
	}
}

func (c *typeChecker) wrong(value any, want, hint string) {
	if text, _ := value.(string); strings.Contains(text, "{{") {
		hint = "; " + yamldoc.TemplateMessage
	}
	c.report("must be %s, not %s%s", want, describe(value), hint)
}

func (c *typeChecker) report(format string, args ...any) {
	dotted := func(path []string) string { return strings.ReplaceAll(strings.Join(path, "."), ".[", "[") }
	subject := dotted(c.path)
	if last := len(c.path) - 1; c.inMap {
		subject = fmt.Sprintf("%s: the value of %q", dotted(c.path[:last]), c.path[last])
	}
	c.fail(c.source(c.path...), "%s %s", subject, fmt.Sprintf(format, args...))
}

func unquoteHint(value any) string {
	if text, ok := value.(string); ok && json.Valid([]byte(text)) {
		return "; remove the quotes"
	}
	return ""
}

// fieldTypeCache holds the results of fieldTypes.
var fieldTypeCache sync.Map

// fieldTypes gives the types of a struct's fields by their JSON names.
func fieldTypes(t reflect.Type) map[string]reflect.Type {
	if cached, ok := fieldTypeCache.Load(t); ok {
		known, _ := cached.(map[string]reflect.Type)
		return known
	}
	known := map[string]reflect.Type{}
	for field := range t.Fields() {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" {
			known[name] = field.Type
		} else if field.Anonymous && field.Type.Kind() == reflect.Struct {
			for name, inlined := range fieldTypes(field.Type) {
				known[name] = inlined
			}
		}
	}
	fieldTypeCache.Store(t, known)
	return known
}

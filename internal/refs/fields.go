package refs

import "iter"

// object is a part of a manifest. Its readers copy nothing, and take a missing
// field or one of the wrong type as empty: judging manifests is the server's job.
type object map[string]any

func (o object) get(path []string) any {
	for _, key := range path[:len(path)-1] {
		o, _ = o[key].(map[string]any)
	}
	return o[path[len(path)-1]]
}

func (o object) at(path ...string) object {
	value, _ := o.get(path).(map[string]any)
	return value
}

func (o object) text(path ...string) string {
	value, _ := o.get(path).(string)
	return value
}

func (o object) list(path ...string) []any {
	value, _ := o.get(path).([]any)
	return value
}

func (o object) each(path ...string) iter.Seq[object] {
	items := o.list(path...)
	return func(yield func(object) bool) {
		for _, item := range items {
			if m, ok := item.(map[string]any); ok && !yield(m) {
				return
			}
		}
	}
}

// lists reports whether the list at key holds one of the values.
func (o object) lists(key string, values ...string) bool {
	for _, item := range o.list(key) {
		for _, value := range values {
			if item == value {
				return true
			}
		}
	}
	return false
}

func (g *Graph) body(i int) object { return g.objects[i].Object.Object }

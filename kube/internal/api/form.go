package api

import (
	"bytes"
	"fmt"
	"strings"

	"github.com/samber/lo"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/json"
)

const (
	jsonType      = "application/json"
	protobufType  = "application/vnd.kubernetes.protobuf"
	protobufMagic = "k8s\x00"
	typedAccept   = protobufType + "," + jsonType
)

// Form is a way to ask for objects and to decode them. The less a caller needs,
// the less the server encodes: metadata in protobuf is the cheapest by far.
type Form[T metav1.Object] struct {
	accept, acceptList string
	one                func([]byte) (T, error)
	many               func([]byte) ([]T, metav1.ListMeta, error)
}

// Meta is an object's metadata alone.
type Meta = *metav1.PartialObjectMetadata

// Object is a whole object of any kind.
type Object = *unstructured.Unstructured

// Whole asks for whole objects of any kind.
func Whole() Form[Object] {
	return Form[Object]{accept: jsonType, acceptList: jsonType, one: decodeObject, many: decodeObjects}
}

// Metadata asks for metadata only.
func Metadata() Form[Meta] {
	form := typed(func(l *metav1.PartialObjectMetadataList) ([]metav1.PartialObjectMetadata, metav1.ListMeta) {
		return l.Items, l.ListMeta
	})
	as := func(kind string) string {
		suffix := ";as=" + kind + ";g=meta.k8s.io;v=v1,"
		return protobufType + suffix + jsonType + suffix + jsonType
	}
	form.accept, form.acceptList = as("PartialObjectMetadata"), as("PartialObjectMetadataList")
	return form
}

// Pods asks for typed pods.
func Pods() Form[*corev1.Pod] {
	return typed(func(l *corev1.PodList) ([]corev1.Pod, metav1.ListMeta) { return l.Items, l.ListMeta })
}

// Events asks for typed events.
func Events() Form[*corev1.Event] {
	return typed(func(l *corev1.EventList) ([]corev1.Event, metav1.ListMeta) { return l.Items, l.ListMeta })
}

// Secrets asks for typed Secrets.
func Secrets() Form[*corev1.Secret] {
	return typed(func(l *corev1.SecretList) ([]corev1.Secret, metav1.ListMeta) { return l.Items, l.ListMeta })
}

// Leases asks for typed Leases.
func Leases() Form[*coordinationv1.Lease] {
	return typed(func(l *coordinationv1.LeaseList) ([]coordinationv1.Lease, metav1.ListMeta) {
		return l.Items, l.ListMeta
	})
}

// Accept is the header that asks for one object in this form.
func (f Form[T]) Accept() string { return f.accept }

// Decode reads one object from a reply; it passes on the request's error.
func (f Form[T]) Decode(body []byte, err error) (T, error) {
	if err != nil {
		var none T
		return none, err
	}
	return f.one(body)
}

type message[T any] interface {
	*T
	Unmarshal([]byte) error
}

func typed[T, L any, PT interface {
	message[T]
	metav1.Object
}, PL message[L]](items func(PL) ([]T, metav1.ListMeta)) Form[PT] {
	return Form[PT]{
		accept: typedAccept, acceptList: typedAccept,
		one: decodeTyped[T, PT],
		many: func(body []byte) ([]PT, metav1.ListMeta, error) {
			list, err := decodeTyped[L, PL](body)
			if err != nil {
				return nil, metav1.ListMeta{}, err
			}
			values, meta := items(list)
			// Copies, so that one kept item does not hold its whole page in memory.
			return lo.Map(values, func(value T, _ int) PT { return &value }), meta, nil
		},
	}
}

func decodeTyped[T any, PT message[T]](body []byte) (PT, error) {
	value := PT(new(T))
	var err error
	if wrapped, ok := bytes.CutPrefix(body, []byte(protobufMagic)); ok {
		var envelope runtime.Unknown
		if err = envelope.Unmarshal(wrapped); err == nil {
			err = value.Unmarshal(envelope.Raw)
		}
	} else {
		err = json.Unmarshal(body, value)
	}
	if err != nil {
		return nil, fmt.Errorf("decode the server's reply: %w", err)
	}
	return value, nil
}

func decodeObject(body []byte) (Object, error) {
	object := &unstructured.Unstructured{}
	if err := json.Unmarshal(body, &object.Object); err != nil {
		return nil, fmt.Errorf("decode the server's reply: %w", err)
	}
	return object, nil
}

func decodeObjects(body []byte) ([]Object, metav1.ListMeta, error) {
	var list struct {
		metav1.TypeMeta `json:",inline"`
		Metadata        metav1.ListMeta  `json:"metadata"`
		Items           []map[string]any `json:"items"`
	}
	if err := json.Unmarshal(body, &list); err != nil {
		return nil, metav1.ListMeta{}, fmt.Errorf("decode the server's reply: %w", err)
	}
	objects := make([]Object, len(list.Items))
	for i, item := range list.Items {
		objects[i] = &unstructured.Unstructured{Object: item}
		// The items of a built-in kind's list do not repeat their type.
		if objects[i].GetKind() == "" {
			objects[i].SetAPIVersion(list.APIVersion)
			objects[i].SetKind(strings.TrimSuffix(list.Kind, "List"))
		}
	}
	return objects, list.Metadata, nil
}

package changes_test

import (
	"fmt"
	"hash/fnv"
	"math/rand/v2"
	"strings"
)

// dice makes the choices of one manifest. Those of a variant differ from those of
// variant 0 in about a third of the places, so that the two are a likely edit apart.
type dice struct {
	seed, variant uint64
	// fixed gathers the choices that the server lets nobody change.
	fixed []string
}

func (d *dice) random(label string, variant uint64) *rand.Rand {
	hash := fnv.New64()
	_, _ = fmt.Fprint(hash, label, variant)
	return rand.New(rand.NewPCG(d.seed, hash.Sum64()))
}

func (d *dice) roll(label string, oneIn int) *rand.Rand {
	if own := d.random(label, d.variant); d.variant > 0 && own.IntN(oneIn) == 0 {
		return own
	}
	return d.random(label, 0)
}

func (d *dice) pick(label string, options ...string) string {
	return options[d.roll(label, 3).IntN(len(options))]
}

// field gives "name: value," or, as often as any one value, nothing. The name is the label's last word.
func (d *dice) field(label string, values ...string) string {
	if value := d.pick(label, append(values, "")...); value != "" {
		return label[strings.LastIndex(label, " ")+1:] + ": " + value + ", "
	}
	return ""
}

// some gives a few of the items, in any order.
func (d *dice) some(label string, items ...string) string {
	var chosen []string
	for _, i := range d.roll(label, 3).Perm(len(items)) {
		if d.roll(fmt.Sprint(label, i), 4).IntN(3) > 0 {
			chosen = append(chosen, items[i])
		}
	}
	return strings.Join(chosen, ", ")
}

func (d *dice) immutable(label string, options ...string) string {
	choice := options[d.roll(label, 6).IntN(len(options))]
	d.fixed = append(d.fixed, choice)
	return choice
}

func (d *dice) mapping(label string) string {
	return "{" + d.some(label, "a: "+d.pick(label+"a", "one", "two"), "b: "+d.pick(label+"b", "one", `""`), "c: three") + "}"
}

func (d *dice) container(name string) string {
	variable := func(v string) string {
		return "{name: " + v + ", " + d.pick(name+v, "value: one", "value: two", `value: ""`, "valueFrom: {fieldRef: {fieldPath: metadata.name}}",
			"valueFrom: {secretKeyRef: {name: s, key: k}}") + "}"
	}
	probe := "{" + d.field(name+" periodSeconds", "5") + d.pick(name+"handler", "httpGet: {port: 80}", "httpGet: {port: 81, path: /up}", "tcpSocket: {port: 80}", "exec: {command: [up]}") + "}"
	return "{" + d.field(name+" env", "["+d.some(name+"vars", variable("A"), variable("B"), variable("C"))+"]", "null") +
		d.field(name+" args", "[a]", "[a, b]", "[]") + d.field(name+" imagePullPolicy", "Never", "") +
		d.field(name+" ports", "["+d.some(name+"port", "{containerPort: 53}", "{containerPort: 53, protocol: UDP}", "{name: "+name+", containerPort: "+d.pick(name+"web", "80", "81")+"}")+"]") +
		d.field(name+" resources", "{}", "{limits: {cpu: 1000m}}", "{limits: {cpu: 2, memory: 1Gi}, requests: {cpu: 1500m}}", "{requests: {cpu: 0.5}}") +
		d.field(name+" readinessProbe", probe, probe) + d.field(name+" securityContext", "{}", "{runAsUser: 1}", "{capabilities: {drop: [ALL]}, seccompProfile: {type: RuntimeDefault}}",
		"{seccompProfile: {type: Localhost, localhostProfile: p}}") +
		d.field(name+" volumeMounts", "[{name: v, mountPath: /a}]", "[{name: v, mountPath: /b}, {name: v, mountPath: /a, readOnly: true}]") +
		"name: " + name + ", image: " + d.pick(name+"image", `"app:1"`, `"app:2"`, "app") + "}"
}

func (d *dice) template(app, more string) string {
	volume := func(name string) string {
		return "{name: " + name + ", " + d.pick("volume"+name, "emptyDir: {}", "emptyDir: {medium: Memory}", "configMap: {name: c}", "secret: {secretName: s, defaultMode: 256}", "hostPath: {path: /a}") + "}"
	}
	return "template: {metadata: {" + d.field("pod annotations", d.mapping("pod notes")) + "labels: {app: " + app + "}}, spec: {" + more +
		d.pick("account", "", "serviceAccountName: a, ", "serviceAccountName: b, ", "serviceAccount: a, ", "serviceAccount: b, ") +
		d.field("tolerations", "[{key: k, operator: Exists}]", "[]") + d.field("securityContext", "{}", "{fsGroup: 1}", "{fsGroup: 2, runAsUser: 1}") +
		d.pick("dns", "", "dnsPolicy: Default, ", "dnsPolicy: None, dnsConfig: {nameservers: [192.0.2.1]}, ") +
		d.field("imagePullSecrets", "["+d.some("pull", "{name: a}", "{name: b}")+"]") +
		d.field("initContainers", "["+d.some("init", "{name: a, image: app}", "{name: b, image: app}")+"]") +
		"volumes: [" + volume("v") + ", " + d.some("volumes", volume("w"), volume("x")) + "], containers: [" + d.container("main") + ", " + d.some("sidecars", d.container("side")) + "]}}"
}

// workload has no pods to wait for. Its selector holds the object's name, so that no two overlap.
func (d *dice) workload(name, spec, pod string) string {
	app := name + d.immutable("selector", "-a", "-b")
	return "spec: {" + spec + d.field("minReadySeconds", "0", "5") + "selector: {matchLabels: {app: " + app + "}}, " + d.template(app, pod) + "}"
}

func (d *dice) service() string {
	port := func(name, number string) string {
		return "{" + d.field(name+" targetPort", "8080", "web") + "name: " + name + ", port: " + number + "}"
	}
	kind := d.pick("type", "", "type: ClusterIP, ", "type: NodePort, ", "type: NodePort, externalTrafficPolicy: Local, ", "type: LoadBalancer, allocateLoadBalancerNodePorts: false, ")
	kind += d.field("selector", d.mapping("selects"))
	if d.immutable("headless", "", "", "", "headless") != "" {
		kind = "clusterIP: None, " + d.field("selector", "{a: one}")
	}
	return "spec: {" + kind + d.field("internalTrafficPolicy", "Local") +
		d.pick("affinity", "", "sessionAffinity: ClientIP, ", "sessionAffinity: ClientIP, sessionAffinityConfig: {clientIP: {timeoutSeconds: 60}}, ") +
		"ports: [" + port("a", d.pick("a", "80", "81")) + ", " + d.some("ports", port("b", "53"), port("c", "53, protocol: UDP")) + "]}"
}

// thingSchema has defaults at several depths and in a list's key, a union, and an immutable field.
const thingSchema = `x-kubernetes-validations: [{rule: "!(has(self.file) && has(self.url))", message: pick one source}], properties: {
    size: {type: integer, default: 1}, file: {type: string}, url: {type: string}, tags: {type: array, x-kubernetes-list-type: set, items: {type: string}},
    zone: {type: string, x-kubernetes-validations: [{rule: self == oldSelf}]}, settings: {type: object, additionalProperties: {type: string}},
    backup: {type: object, required: [target], properties: {target: {type: string}, days: {type: integer, default: 7}}},
    cache: {type: object, properties: {engine: {type: string}, megabytes: {type: integer, default: 64}}},
    listeners: {type: array, x-kubernetes-list-type: map, x-kubernetes-list-map-keys: [number, scheme], items: {type: object, required: [number],
      properties: {number: {type: integer}, scheme: {type: string, default: http}, note: {type: string}}}}}`

// kinds generates, by API version and kind, the fields of a valid manifest. The custom kind's group is left out.
var kinds = []struct {
	apiVersion, kind string
	fields           func(d *dice, name string) string
}{
	{"apps/v1", "Deployment", deployment},
	{"apps/v1", "Deployment", deployment},
	{"apps/v1", "StatefulSet", func(d *dice, name string) string {
		return d.workload(name, "replicas: 0, serviceName: s, "+d.field("updateStrategy", "{type: OnDelete}", "{type: RollingUpdate, rollingUpdate: {partition: 1}}")+
			d.field("persistentVolumeClaimRetentionPolicy", "{whenScaled: Delete}"), "")
	}},
	{"apps/v1", "DaemonSet", func(d *dice, name string) string {
		return d.workload(name, d.field("updateStrategy", "{type: OnDelete}", "{rollingUpdate: {maxUnavailable: 0, maxSurge: 1}}", "{type: RollingUpdate}"), "nodeSelector: {node: none}, ")
	}},
	{"batch/v1", "CronJob", func(d *dice, name string) string {
		return "spec: {suspend: true, " + d.field("concurrencyPolicy", "Forbid") + "schedule: " + d.pick("schedule", `"@daily"`, `"@weekly"`) +
			", jobTemplate: {spec: {" + d.field("backoffLimit", "0", "2") + d.template(name, "restartPolicy: Never, ") + "}}}"
	}},
	{"v1", "Service", func(d *dice, _ string) string { return d.service() }},
	{"v1", "ConfigMap", func(d *dice, _ string) string {
		return "binaryData: {" + d.pick("binary", "", "z: eA==") + "}, " + d.field("data", d.mapping("keys"), d.mapping("keys"), "null")
	}},
	{"v1", "Secret", func(d *dice, _ string) string {
		return "type: " + d.immutable("type", "Opaque", "example.test/other") + ", " + d.field("stringData", d.mapping("plain")) + d.field("data", "{a: eA==}", "{d: eA==}")
	}},
	{"v1", "ServiceAccount", func(d *dice, _ string) string {
		return d.field("automountServiceAccountToken", "false") + d.field("imagePullSecrets", "["+d.some("pull", "{name: a}", "{name: b}")+"]")
	}},
	{"rbac.authorization.k8s.io/v1", "RoleBinding", func(d *dice, _ string) string {
		return "roleRef: {kind: Role, name: " + d.immutable("role", "a", "b") + "}, " + d.field("subjects", "["+d.some("who", "{kind: User, name: a}", "{kind: Group, name: b}")+"]")
	}},
	{"networking.k8s.io/v1", "NetworkPolicy", func(d *dice, _ string) string {
		return "spec: {" + d.field("ingress", "[{}]", "[]") + d.field("egress", "[{ports: [{port: 53}]}]", "[]") + d.field("policyTypes", "[Egress]", "") +
			"podSelector: " + d.pick("pods", "{}", "{matchLabels: {a: b}}") + "}"
	}},
	{"networking.k8s.io/v1", "Ingress", func(d *dice, name string) string {
		return "spec: {" + d.field("rules", "[{host: "+name+".test}]") + d.field("tls", "[{secretName: s}]") + "defaultBackend: " +
			d.pick("backend", "{service: {name: s, port: {number: 80}}}", "{service: {name: s, port: {name: web}}}", "{resource: {kind: Bucket, name: b}}") + "}"
	}},
	{"policy/v1", "PodDisruptionBudget", func(d *dice, _ string) string {
		return "spec: {" + d.pick("budget", "minAvailable: 1", "maxUnavailable: 1", "maxUnavailable: 10%") + ", selector: {matchLabels: " + d.mapping("selects") + "}}"
	}},
	{"autoscaling/v2", "HorizontalPodAutoscaler", func(d *dice, _ string) string {
		return "spec: {" + d.field("minReplicas", "2", "4") + d.field("metrics", "[{type: Resource, resource: {name: memory, target: {type: AverageValue, averageValue: 1Gi}}}]") +
			d.field("behavior", "{scaleUp: {selectPolicy: Min}}", "{scaleDown: {stabilizationWindowSeconds: 60}}") + "maxReplicas: 5, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: none}}"
	}},
	{"", "Thing", thing},
	{"", "Thing", thing},
}

func deployment(d *dice, name string) string {
	return d.workload(name, "paused: true, "+d.field("replicas", "0", "2")+
		d.field("strategy", "{}", "{type: Recreate}", "{type: Recreate, rollingUpdate: null}", "{type: RollingUpdate}", "{rollingUpdate: {maxSurge: 1}}"), "")
}

func thing(d *dice, _ string) string {
	return "spec: {" + d.field("size", "2", "3", "null") + d.pick("source", "", "file: a, ", "url: a, ") + d.field("tags", "["+d.some("tag", "a", "b", "c")+"]", "null") +
		d.field("settings", d.mapping("setting")) + d.field("backup", "{target: a}", "{target: b, days: 1}", "null") + d.field("cache", "{}", "{engine: a}", "{megabytes: 1}") +
		d.field("listeners", "["+d.some("listener", "{number: 1, "+d.field("note", "a")+"}", "{number: 1, scheme: grpc}", "{number: 2}")+"]") + "zone: " + d.immutable("zone", "a", "b") + "}"
}

// generate gives one variant of the manifest of a seed, and what in it is immutable.
func generate(seed, variant uint64, group string) (manifest, fixed string) {
	d, kind, name := &dice{seed: seed, variant: variant}, kinds[seed%uint64(len(kinds))], fmt.Sprint("o", seed)
	if kind.apiVersion == "" {
		kind.apiVersion = group + "/v1"
	}
	manifest = fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {%sname: %s, annotations: {%s%s}}, %s}", kind.apiVersion, kind.kind,
		d.field("own labels", d.mapping("label"), "null"), name, d.field("planrun.dev/recreate", "if-immutable"), noWait, kind.fields(d, name))
	return strings.NewReplacer(", ]", "]", ", }", "}").Replace(manifest), strings.Join(d.fixed, " ")
}

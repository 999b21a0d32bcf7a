package redact_test

import (
	"reflect"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/planrun/planrun/internal/redact"
)

func TestValuesLoseWhatIsOrBecomesASecret(t *testing.T) {
	parse := func(text string) (values map[string]any) {
		t.Helper()
		if err := yaml.Unmarshal([]byte(text), &values); err != nil {
			t.Fatal(err)
		}
		return values
	}
	inSecrets := redact.Texts([]string{"hunter2", "user=app pw=open-sesame", "12345678", "xy"})
	for given, want := range map[string]string{
		"{replicas: 3, debug: true, tag: v1}":                 "{replicas: 3, debug: true, tag: v1}",
		"{whole: hunter2, within: --pw=hunter2}":              "{whole: (hidden), within: (hidden)}",
		"{part: open-sesame, number: 12345678, short: xy}":    "{part: (hidden), number: (hidden), short: (hidden)}",
		"{auth: {adminPassword: hashed-later, apiKey: k}}":    "{auth: {adminPassword: (hidden), apiKey: (hidden)}}",
		"{env: [{name: DB_TOKEN, value: in-the-clear}]}":      "{env: [{name: DB_TOKEN, value: (hidden)}]}",
		"{url: 'amqp://guest:in-a-url@mq', site: 'http://a'}": "{url: (hidden), site: 'http://a'}",
		"{existingSecret: login, imagePullSecrets: [regcr]}":  "{existingSecret: login, imagePullSecrets: [regcr]}",
		"{password: '', token: null, usePassword: true}":      "{password: '', token: null, usePassword: true}",
	} {
		values := parse(given)
		got, _ := inSecrets.With(redact.Texts(redact.Credentials(values))).Values(values)
		if !reflect.DeepEqual(got, parse(want)) || !reflect.DeepEqual(values, parse(given)) {
			t.Errorf("%s: got %v, want %s", given, got, want)
		}
	}
}

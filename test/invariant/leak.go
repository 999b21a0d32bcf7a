package invariant

import (
	"encoding/base64"
	"strings"
)

func (j *judge) noLeak() {
	for _, r := range j.runs {
		for _, secret := range r.Secrets {
			if strings.Contains(r.output, secret) || strings.Contains(r.output, base64.RawStdEncoding.EncodeToString([]byte(secret))) {
				j.report(NoLeak, "the run that ended at resourceVersion %d printed %q", r.to, secret)
			}
		}
	}
}

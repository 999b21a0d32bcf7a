package watch

import (
	"strconv"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"pgregory.net/rapid"

	"github.com/planrun/planrun/kube/internal/api"
)

func stateOf(uid types.UID, version int) api.Object {
	object := &unstructured.Unstructured{}
	object.SetName("web")
	object.SetUID(uid)
	object.SetResourceVersion(strconv.Itoa(version))
	return object
}

func emptyCell() *Cell { return (&Board{cells: map[string]*Cell{}}).Cell("web", true) }

// A watch delivers in order, and a reply may overtake it or come late.
func TestCellEndsAtTheNewestStateWhateverTheOrder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var history []api.Object
		deleted := rapid.SliceOfN(rapid.Bool(), 1, 8).Draw(t, "deleted")
		final, generation := map[types.UID]int{}, 0
		for i, gone := range deleted {
			uid := types.UID("uid-" + strconv.Itoa(generation))
			// Versions cross from one digit to two, where comparing text would go wrong.
			history, final[uid] = append(history, stateOf(uid, 7+i)), i
			if gone {
				generation++
			}
		}
		cell := emptyCell()
		reply := func() {
			if i := rapid.IntRange(0, len(history)-1).Draw(t, "reply"); !deleted[i] {
				cell.Offer(history[i])
			}
		}
		for i, object := range history {
			reply()
			cell.board.deliver(object, deleted[i])
			reply()
		}
		for uid, i := range final {
			if object, gone := cell.State(uid); object.GetResourceVersion() != history[i].GetResourceVersion() || gone != deleted[i] {
				t.Fatalf("%s is at %s, gone: %t; want %s, %t", uid, object.GetResourceVersion(), gone, history[i].GetResourceVersion(), deleted[i])
			}
		}
		if _, gone := cell.State(""); gone != deleted[len(deleted)-1] {
			t.Fatalf("the name is gone: %t", gone)
		}
	})
}

func TestLateNotFoundDoesNotUndoACreation(t *testing.T) {
	cell := emptyCell()
	before := cell.Version()
	cell.Offer(stateOf("a", 1))
	cell.read(nil, before)
	if _, gone := cell.State("a"); gone {
		t.Fatal("a read from before the write removed the object")
	}
	cell.read(nil, cell.Version())
	if last, gone := cell.State("a"); !gone || last == nil {
		t.Errorf("after a current read: last state %v, gone: %t", last, gone)
	}
}

func TestCellKeepsTheStateInWhichDeletionBegan(t *testing.T) {
	cell := emptyCell()
	cell.Offer(stateOf("a", 1))
	for version := 2; version <= 4; version++ {
		object := stateOf("a", version)
		object.SetDeletionTimestamp(new(metav1.Now()))
		cell.board.deliver(object, version == 4)
	}
	if got := cell.WhenDeleted("a").GetResourceVersion(); got != "2" || cell.WhenDeleted("b") != nil {
		t.Errorf("got version %s, want 2, and nothing for another object", got)
	}
}

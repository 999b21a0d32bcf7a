package plan

// The tests set a small limit rather than make a file of hundreds of megabytes.
var (
	LoadWithLimit = load
	SaveWithLimit = (*Plan).save
)

// Go names and values, each plain to see in main, and a function that outgrows its stack.
package main

type Cart struct {
	Owner string
	Qty   []int
}

var sink int

//go:noinline
func handle(path string, counts []int32, qty int) int {
	return len(path) + len(counts) + qty
}

//go:noinline
func (cart *Cart) Add(qty int) {
	cart.Qty = append(cart.Qty, qty)
}

//go:noinline
func descend(depth int) int {
	var frame [256]int
	frame[depth] = depth
	if depth < 99 {
		sink += descend(depth + 1)
	}
	return frame[sink&0xff]
}

func main() {
	sink = handle("/cart", []int32{1, -2, 3}, 4)
	cart := &Cart{Owner: "ada"}
	cart.Add(5)
	cart.Add(6)
	sink = descend(0)
}

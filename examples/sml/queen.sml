(* One breadth-first round of N-Queens: puts a queen in the next column of each board. A board is the
   rows of its queens, such as 1-3-5, and the empty board is START. queen2.sml finishes the search.

     echo START > start.txt
     mloop run queen.sml start.txt --param size=12 --repeat 5 --then queen2.sml *)

val boardSize =
  case Int.fromString (getOpt (Task.param "size", "8")) of
    SOME n => n
  | NONE => raise Fail "the parameter size must be a number"

(* In memory a board lists its rows from the last queen back to the first. *)
fun parse line =
  rev (List.mapPartial Int.fromString (String.tokens (fn c => c = #"-") line))

fun show board = String.concatWith "-" (map Int.toString (rev board))

fun isSafe (row, board) =
  let
    fun clear (_, []) = true
      | clear (gap, other :: rest) =
          other <> row andalso other <> row - gap andalso other <> row + gap andalso clear (gap + 1, rest)
  in
    clear (1, board)
  end

(* Calls f on each board that has one more queen. *)
fun extend f board =
  let
    fun try row =
      if row > boardSize then ()
      else (if isSafe (row, board) then f (row :: board) else (); try (row + 1))
  in
    try 1
  end

fun keep board = MapContext.emit (show board, "")

fun mloop_map (_, line) =
  let val board = parse line
  in if length board = boardSize then keep board else extend keep board
  end

(* The shuffle spreads the boards over the next round's input files. *)
fun mloop_reduce board = ReduceContext.emit (board, "")

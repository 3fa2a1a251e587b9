(* The depth-first round of N-Queens, after examples/sml/queen.sml. It only counts the solutions, as the
   other contenders do, and adds the time of its own search to a counter. *)

val size = valOf (Int.fromString (valOf (Task.param "size")))
val rows = Array.array (size, 0)

fun isSafe (placed, row) =
  let
    fun clear gap =
      gap > placed orelse
      let val other = Array.sub (rows, placed - gap)
      in other <> row andalso other <> row - gap andalso other <> row + gap andalso clear (gap + 1)
      end
  in
    clear 1
  end

fun search placed =
  let
    fun try (row, found) =
      if row > size then found
      else if isSafe (placed, row)
      then (Array.update (rows, placed, row); try (row + 1, found + search (placed + 1)))
      else try (row + 1, found)
  in
    if placed = size then 1 else try (1, 0)
  end

fun mloop_map (_, line) =
  let
    val board = List.mapPartial Int.fromString (String.tokens (fn c => c = #"-") line)
    val () = Array.copyVec {src = Vector.fromList board, dst = rows, di = 0}
    val timer = Timer.startRealTimer ()
    val found = search (length board)
  in
    Counter.increment ("search microseconds", Int.fromLarge (Time.toMicroseconds (Timer.checkRealTimer timer)));
    MapContext.emit ("solutions", Int.toString found)
  end

fun mloop_reduce key =
  let val counts = List.mapPartial Int.fromString (ReduceContext.getValueSet ())
  in ReduceContext.emit (key, Int.toString (foldl op+ 0 counts))
  end

(* Counts words.

     mloop run wordcount.sml books/ *)

fun mloop_map (_, line) =
  app (fn word => MapContext.emit (word, "1")) (String.tokens Char.isSpace line)

fun mloop_reduce word =
  let
    fun add total =
      if ReduceContext.nextValue ()
      then add (total + valOf (Int.fromString (ReduceContext.getInputValue ())))
      else total
  in
    ReduceContext.emit (word, Int.toString (add 0))
  end

val mloop_combine = mloop_reduce
val useCombiner = true

(* Walks through frames of grouped values. A group that does not fit in one frame is alone in several. *)
signature GROUPS =
sig
  (* Calls f once per key of a request, and of the frames that its group runs into. The values
     can be read once, and only during that call. *)
  val app : (string -> unit) -> Frame.field list -> unit

  (* The number of the current group in its frame. *)
  val current : unit -> int

  val key : unit -> string
  val nextValue : unit -> bool
  val value : unit -> string
end

structure Groups :> GROUPS =
struct
  val nothing = Frame.fromString ""
  val continuation = Buffer.new ()

  (* The frame. *)
  val count = ref 0
  val unfinished = ref false
  val keys = ref Column.empty
  val bounds = ref nothing
  val values = ref Column.empty

  (* The current group, whose unread values are the rows from next to just before stop. *)
  val group = ref 0
  val next = ref 0
  val stop = ref 0
  val hasValue = ref false

  fun load [groups, goesOn, keyOffsets, keyBytes, groupBounds, valueOffsets, valueBytes] =
        ( count := Frame.toInt groups
        ; unfinished := (Frame.toInt goesOn = 1)
        ; keys := Column.fromFields (keyOffsets, keyBytes)
        ; bounds := groupBounds
        ; values := Column.fromFields (valueOffsets, valueBytes)
        ; group := 0
        )
    | load _ = Frame.abort "a frame of groups has the wrong fields"

  fun enter () =
    (Frame.mark (!group); next := Frame.word (!bounds, !group); stop := Frame.word (!bounds, !group + 1))

  fun current () = !group

  fun key () =
    if !group < !count then Column.sub (!keys, !group)
    else raise Fail "only mloop_reduce and mloop_combine have an input key in ReduceContext"

  fun continue () =
    (Output.flush (); Frame.send ("done", []); load (#2 (Frame.receive continuation)); enter ())

  fun nextValue () =
    if !next < !stop then (next := !next + 1; hasValue := true; true)
    else if !count = 0 then raise Fail "only mloop_reduce and mloop_combine have values to read"
    else if !unfinished then (continue (); nextValue ())
    else false

  fun value () =
    if !hasValue then Column.sub (!values, !next - 1)
    else raise Fail "ReduceContext.getInputValue has no value until ReduceContext.nextValue returns true"

  fun app f fields =
    ( load fields
    ; while !group < !count do
        ( enter ()
        ; f (Column.sub (!keys, !group))
        ; while !unfinished do continue ()
        ; hasValue := false
        ; group := !group + 1
        )
    )
end

; Each choice stands for its first text, and a variant takes another text in one of them.
;   «first|other|…» is copied into shards, so the details must hold it.
;   ⟦first|other|…⟧ reaches shards through the planner, so the summary alone must hold it.
;   ⟨first|other|…⟩ is dropped on purpose, so neither may hold it.
; The variants need only parse, not verify.
source_filename = "/⟨here|there⟩/⟦a|b⟧.c"
target datalayout = "e-m:o-i64:64-i128:128-n32:64-S⟦128|64⟧-Fn32"
target triple = "arm64-apple-macosx⟦11|12⟧.0.0"
module asm "⟦.text|.data⟧"

%pair = type «{ i32, i64 }|{ i32, i32 }|<{ i32, i64 }>|{ i32, i64, i8 }»
%hidden = type «opaque|{}»
%one = type { i8 }
%two = type { i8 }
$group = comdat ⟨any|largest⟩
$other = comdat any

@⟦named|renamed⟧ = global i8 0
@variable = ⟦|weak|weak_odr|linkonce_odr⟧ ⟦|dso_local⟧ «|dllexport» «|thread_local|thread_local(initialexec)» «|unnamed_addr|local_unnamed_addr» «|externally_initialized» «global|constant» i32 «0|1|undef|poison»«|, section "a"|, section "b"»«|, partition "a"|, partition "b"»«|, code_model "small"|, code_model "large"»«|, align 4|, align 8»«|, no_sanitize_address|, no_sanitize_hwaddress|, sanitize_memtag|, sanitize_address_dyninit», !dbg !20 «|#1|#2»
@seen = dso_local ⟦|hidden⟧ global i8 0, comdat($⟨group|other⟩)
@grouped = dso_local ⟨|protected⟩ global i8 0, comdat($group)⟨|, !associated !{ptr @seen}⟩
@local = «|internal» global i8 0
@defined = «global i8 0|external global i8»
@annotated = global i8 0, !nodes !5
@placed = «|addrspace(1)|addrspace(2)» global i8 0
@opaque = external global %hidden
@twin = external global ⟨%one|%two|{ i8 }⟩
@shaped = external global «[2 x i8]|[3 x i8]|[4294967298 x i8]|[2 x i16]|<2 x i8>|<3 x i8>|i7|i9|half|bfloat|ptr|ptr addrspace(1)»
@wide = global i128 «1|18446744073709551617»
@real = global double «0.0|-0.0|1.0|0x7FF8000000000000|0x7FF8000000000001»
@text = global [3 x i8] «c"ab\00"|c"ac\00"|c"ab\01"|zeroinitializer»
@lanes = global <2 x i32> <i32 1, i32 «2|3|undef»>
@fields = global %one { i8 «1|2» }
@pointers = global [2 x ptr] [«ptr @seen, ptr @wide|ptr @wide, ptr @seen|ptr @seen, ptr @seen|ptr @seen, ptr null»]
@inside = global ptr getelementptr «|inbounds|nuw|inrange(0, 8)|inrange(0, 16)|inrange(-8, 8)» («i8|i16», ptr @wide, i64 «1|2»)
@distance = global i64 «sub|add|xor|sub nsw|sub nuw» (i64 ptrtoint (ptr @wide to i64), i64 ptrtoint (ptr @real to i64))
@label = global ptr blockaddress(@flow, %«left|right»)
@wrapped = global ptr «@callee|dso_local_equivalent @callee|no_cfi @callee|ptrauth (ptr @callee, i32 0)|ptrauth (ptr @callee, i32 1)»
@alias = ⟦|weak⟧ alias «i8|i16», ptr @«seen|wide»
@chosen = ifunc void (), ptr @«flow|memory»
@llvm.⟦used|compiler.used⟧ = appending global [1 x ptr] [ptr @⟦seen|wide⟧], section "llvm.metadata"
@llvm.global_⟦ctors|dtors⟧ = appending global [1 x { i32, ptr, ptr }] [{ i32, ptr, ptr } { i32 ⟦1|2⟧, ptr @⟦flow|memory⟧, ptr ⟦null|@seen⟧ }]

declare void @callee(...)
declare «|fastcc|coldcc» «|noundef» i32 @typed(«i32|i64|i32, i32|i32, ...|i32 noundef|<vscale x 2 x i8>|<2 x i8>|target("a")|target("b")|target("a", 1)|target("a", 2)|target("a", i8)»)
declare void @described(ptr «|align 4|align 8|byval(i8)|byval(i16)|sret(i8)|dereferenceable(4)|dereferenceable(4294967300)|captures(none)|initializes((0, 4))|initializes((0, 8))|initializes((0, 4), (8, 9))», i8 ⟨|range(i8 0, 4)|range(i8 0, 5)|range(i8 1, 4)⟩)
declare void @moved(«i8 zeroext, i8|i8, i8 zeroext») «|nounwind|cold|memory(read)|memory(none)|"a"|"b"|"a"="1"|"a"="2"|"a1"»
declare void @takes_metadata(metadata)
declare ⟦!dbg !37|⟧ «|!kind !1» void @debugged_elsewhere()

define void @ranged(i8 «|range(i8 0, 4)|range(i8 0, 5)|range(i8 1, 4)» %⟨value|renamed⟩) {
  call void @llvm.«trap|debugtrap»()
  call void @«ranged|callee|typed»(i8 0)⟨|, !callees !{ptr @flow}|, !srcloc !{i64 1}|, !srcloc !{i64 2}⟩
  store i8 0, ptr @seen, !alias.scope !{!6}, !noalias !{!«6|7»}
  ret void
}

define void @surrounded() «|align 8» «|gc "a"|gc "b"» «|prefix i8 1|prefix i8 2|prologue i8 1» personality ptr @«callee|flow» «|!kind !1|!kind !2|!other_kind !1» {
  invoke void () @callee() to label %«done|again» unwind label %pad
again:
  ret void
done:
  unreachable
pad:
  %caught = landingpad ptr «|cleanup» «catch ptr null|catch ptr @seen|filter [0 x ptr] zeroinitializer»
  resume ptr %caught
}

define i32 @flow(i32 %a, i32 %b, i1 %test) {
entry:
  switch i32 %a, label %left [i32 «1|2», label %«right|join»  «|i32 7, label %left»]
left:
  br i1 %test, «label %join, label %right|label %right, label %join»«|, !prof !1|, !prof !2|, !unpredictable !1»
right:
  callbr void asm "", "!i"() to label %join [label %«left|right»]
join:
  %met = phi i32 «[%a, %left], [%b, %right]|[%a, %right], [%b, %left]|[%b, %left], [%a, %right]|[%a, %left], [%sum, %right]»
  %sum = «add|sub|add nsw|add nuw|or|or disjoint|lshr|lshr exact» i32 %«a|b|met», 1
  %same = icmp «eq|ne|ult|samesign ult» i32 %a, %b
  %long = «zext|sext|zext nneg» i32 %a to «i64|i128»
  %short = trunc «|nuw|nsw» i32 %a to i8
  %near = fadd «|nnan|ninf|nsz|arcp|contract|afn|reassoc» float 1.0, 2.0
  ret i32 %«sum|met»
}

define void @memory(ptr %p, <2 x i8> %v, { i8, i8 } %s) {
  %slot = alloca «i8|i16|inalloca i8», i32 «1|2», align «4|8»
  %read = load «|volatile» «i8|i16», ptr %p, align «4|8»«|, !noundef !{}»
  %seen = load atomic i8, ptr %p «|syncscope("singlethread")|syncscope("a")|syncscope("b")» «monotonic|acquire», align 1
  store atomic «|volatile» i8 0, ptr %p «|syncscope("singlethread")» «monotonic|release», align «1|2»
  fence «|syncscope("singlethread")» «acquire|seq_cst»
  %old = cmpxchg «|weak|volatile» ptr %p, i8 0, i8 1 «|syncscope("singlethread")» «acquire|seq_cst» «monotonic|acquire», align «1|2»
  %was = atomicrmw «|volatile» «add|xchg» ptr %p, i8 1 «|syncscope("singlethread")» «monotonic|seq_cst», align «1|2»
  %at = getelementptr «|inbounds|nusw|nuw» «%pair|[2 x %pair]», ptr %p, i32 0, i32 «0|1»
  %mixed = shufflevector <2 x i8> %v, <2 x i8> %v, <2 x i32> <i32 0, i32 «1|2|poison»>
  %part = extractvalue { i8, i8 } %s, «0|1»
  %whole = insertvalue { i8, i8 } %s, i8 0, «0|1»
  «|tail|musttail|notail» call «|fastcc» void («i8|i8, ...») @callee(i8 «|signext» 1) «|nounwind»
  call void (...) @callee(«) ["a"(i8 1), "b"(i8 2)]|) ["b"(i8 1), "a"(i8 2)]|) ["a"(i8 1, i8 2), "b"()]|) ["a"(i8 1), "c"(i8 2)]|) ["a"(i8 1), "a"(i8 2), "b"()]|i8 1) ["a"(), "b"(i8 2)]»
  call void asm «|sideeffect|alignstack|inteldialect|unwind» "«nop|yield»", "«|~{memory}»"()
  call void @takes_metadata(metadata «!"a"|!"b"|!1|i8 1|ptr %p|ptr %slot»)
  ret void
}

define void @debugged(i32 %a, i32 %b, ptr %p) !dbg !30 {
    #dbg_«value|declare»(i32 %«a|b», !«31|32», !DIExpression(«|DW_OP_plus_uconst, 1|DW_OP_plus_uconst, 4294967297|DW_OP_deref»), !«40|41»)
    #dbg_value(!DIArgList(«i32 %a, i32 %b|i32 %b, i32 %a|i32 %a, i32 1»), !31, !DIExpression(), !40)
    #dbg_assign(i32 %a, !32, !DIExpression(), !«35|36», ptr «%p|null», !DIExpression(«|DW_OP_deref»), !40)
    #dbg_label(!«33|34», !40)
  store i32 %a, ptr %p, !DIAssignID !35, !dbg !«40|41»
    «|#dbg_label(!33, !40)»
  store i32 %b, ptr %p, !dbg !41
  store i32 %b, ptr %p, !dbg !43
  ret void, !dbg !42
}

!llvm.module.flags = !{!0⟦|, !8⟧⟨|, !9⟩}
!llvm.ident = !{!⟨1|2⟩}
!llvm.dbg.cu = !{!10}
!⟦list|other.list⟧ = !{⟦!1, !2|!2, !1|!1|!3, !2⟧}

!0 = !{i32 2, !"Debug Info Version", i32 3}
!1 = !{!"branch_weights", i32 1, i32 2}
!2 = !{!"branch_weights", i32 2, i32 1}
!3 = distinct !{!"branch_weights", i32 1, i32 2}
!4 = distinct !{«null|!4|!1|ptr @seen|ptr @wide|!""|null, null»}
!5 = !{!4, !33, !34, !50, !51, !52, !53, !54, !55, !56, !57, !58, !59, !60, !61, !62, !63, !64, !65, !66, !67, !68, !69, !70, !71}
!6 = distinct !{!6, !"⟨f: argument 0|f.1: argument 0⟩"}
!7 = distinct !{!7, !"g"}
!8 = !{i32 1, !"wchar_size", i32 4}
!9 = !{i32 5, !"CG Profile", !{}}

!10 = distinct !DICompileUnit(«language: DW_LANG_C99|language: DW_LANG_C11|sourceLanguageName: DW_LNAME_C|sourceLanguageName: DW_LNAME_C, sourceLanguageVersion: 1», file: !11, producer: "«a|b»", isOptimized: «true|false», runtimeVersion: «0|1», emissionKind: «FullDebug|LineTablesOnly», dwoId: «0|1|4294967296», splitDebugInlining: «true|false», debugInfoForProfiling: «true|false», nameTableKind: «Apple|None», rangesBaseAddress: «true|false», flags: "«-a|-b»", sysroot: "/«a|b»"«|, enums: !{!55}|, retainedTypes: !{!52}|, retainedTypes: !{!55}|, imports: !{!67}|, macros: !{!68}|, globals: !{!20}»)
!11 = !DIFile(filename: "«a|b».c", directory: "/«a|b»"«|, checksumkind: CSK_MD5, checksum: "00"|, checksumkind: CSK_MD5, checksum: "01"|, checksumkind: CSK_SHA1, checksum: "00"»«|, source: "a"|, source: "b"»)
!20 = !DIGlobalVariableExpression(var: !21, expr: !DIExpression(«|DW_OP_deref»))
!21 = distinct !DIGlobalVariable(name: "v", line: «1|2», isLocal: «true|false», isDefinition: «true|false», align: «8|16»)
!30 = distinct !DISubprogram(name: "f", file: !11, line: «1|2», scopeLine: «1|2», virtualIndex: «1|2», thisAdjustment: «1|-1», flags: «DIFlagPrototyped|DIFlagArtificial», spFlags: «DISPFlagDefinition|12», unit: !10)
!31 = !DILocalVariable(name: "a", scope: !30, arg: «1|2», line: «1|2», flags: «0|DIFlagArtificial», align: «8|16»)
!32 = !DILocalVariable(name: "b", scope: !30)
!33 = !DILabel(scope: !30, name: "l", file: !11, line: «1|2», column: «1|2», isArtificial: «true|false»«|, coroSuspendIdx: 0|, coroSuspendIdx: 1»)
!34 = !DILabel(scope: !30, name: "m", file: !11, line: 1)
!35 = distinct !DIAssignID()
!36 = distinct !DIAssignID()
!37 = !DISubprogram(name: "⟨g|h⟩", line: ⟨1|2⟩, spFlags: 0)
!40 = «|distinct» !DILocation(line: «1|2», column: «1|2», scope: !«30|50», isImplicitCode: «true|false»«|, inlinedAt: !41»)
!41 = !DILocation(line: 5, scope: !30, atomGroup: 1, atomRank: «1|2»)
!42 = !DILocation(line: 6, scope: !30, atomGroup: «1|2», atomRank: 1)
!43 = !DILocation(line: 7, scope: !30, atomGroup: ⟨7|9⟩, atomRank: 1)
!50 = distinct !DILexicalBlock(scope: !30, line: «1|2», column: «1|2»)
!51 = !DILexicalBlockFile(scope: !30, discriminator: «1|2»)
!52 = !DIBasicType(tag: «DW_TAG_base_type|DW_TAG_unspecified_type», size: «8|16», align: «8|16», dataSize: «1|2», encoding: «DW_ATE_signed|DW_ATE_unsigned», num_extra_inhabitants: «1|2», flags: «0|DIFlagBigEndian»)
!53 = !DIDerivedType(tag: «DW_TAG_pointer_type|DW_TAG_member», baseType: «!52|null», line: «1|2», offset: «0|8»«|, dwarfAddressSpace: 0|, dwarfAddressSpace: 1»)
!54 = !DIDerivedType(tag: DW_TAG_LLVM_ptrauth_type, baseType: !53, ptrAuthKey: «1|2», ptrAuthExtraDiscriminator: «1|2»)
!55 = !DICompositeType(tag: DW_TAG_enumeration_type, runtimeLang: «DW_LANG_C|DW_LANG_ObjC»«|, enumKind: DW_APPLE_ENUM_KIND_Closed|, enumKind: DW_APPLE_ENUM_KIND_Open», identifier: "«a|b»")
!56 = !DISubroutineType(flags: «0|DIFlagPrototyped», cc: «DW_CC_normal|DW_CC_nocall», types: !{})
!57 = !DIStringType(name: "s", encoding: «DW_ATE_ASCII|DW_ATE_UCS»)
!58 = !DIFixedPointType(encoding: DW_ATE_signed_fixed, kind: «Binary|Decimal», factor: «1|2»)
!59 = !DIFixedPointType(encoding: DW_ATE_signed_fixed, kind: Rational, numerator: «1|2», denominator: «3|4»)
!60 = !DIEnumerator(name: "e", value: «1|2|18446744073709551617», isUnsigned: «true|false»)
!61 = !DISubrange(count: «1|2»)
!62 = !DINamespace(scope: null, exportSymbols: «true|false»)
!63 = !DIModule(scope: null, name: "m", line: «1|2», isDecl: «true|false»)
!64 = !DITemplateTypeParameter(type: !52, defaulted: «true|false»)
!65 = !DITemplateValueParameter(value: i8 «1|2», defaulted: «true|false»)
!66 = !DIObjCProperty(line: «1|2», attributes: «1|2»)
!67 = !DIImportedEntity(tag: «DW_TAG_imported_module|DW_TAG_imported_declaration», scope: !30, line: «1|2»)
!68 = !DIMacroFile(line: «1|2», file: !11, nodes: !{!DIMacro(type: «DW_MACINFO_define|DW_MACINFO_undef», line: «1|2», name: "M")})
!69 = !DICommonBlock(scope: !30, line: «1|2»)
!70 = !GenericDINode(tag: «DW_TAG_member|DW_TAG_label», header: "«a|b»")
!71 = distinct !DICompositeType(tag: «DW_TAG_structure_type|DW_TAG_union_type», name: "«s|t|(unnamed at a.c:1:1)|(unnamed at a.c:2:1)»", file: !11, line: «1|2», size: «8|16», elements: !{«|!53»})

attributes #1 = { "bss-section"="a" }
attributes #2 = { "bss-section"="b" }
